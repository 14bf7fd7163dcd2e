#include "model/host_rule.h"

#include <algorithm>
#include <array>

#include "base/escape.h"

namespace bulkhead {
namespace {

constexpr size_t kMaxEntries = 256;

constexpr auto kPresets = std::to_array<Preset>({
    {"pypi", "pypi.org files.pythonhosted.org"},
    {"npm", "registry.npmjs.org registry.yarnpkg.com"},
    {"debian", "deb.debian.org security.debian.org"},
    {"crates", "crates.io index.crates.io static.crates.io"},
});

Result<> CheckLength(std::span<const std::string> entries) {
  if (entries.size() <= kMaxEntries) return {};
  return Fail(Code::kInvalid, "{} entries are over the limit of {}", entries.size(), kMaxEntries);
}

}  // namespace

Result<HostRule> HostRule::Parse(std::string_view text) {
  if (text.contains('/')) {
    return Fail(Code::kInvalid, "write HOST[:PORT], without a scheme, a path or a range");
  }
  const bool any = text == "*" || text.starts_with("*:");
  const bool below = text.starts_with("*.");
  if (text.substr(any || below ? 1 : 0).contains('*')) {
    return Fail(Code::kInvalid, "{} is not a pattern: write * or *.example.com", Quoted(text));
  }
  const std::string plain =
      any ? fmt::format("any{}", text.substr(1)) : std::string(text.substr(below ? 2 : 0));
  ASSIGN_OR_RETURN(const HostPort parsed, HostPort::Parse(plain, 0));
  if (below && IpAddress::Parse(parsed.host)) {
    return Fail(Code::kInvalid, "{} is not a pattern: an address has no subdomains", Quoted(text));
  }
  if (("." + parsed.host).ends_with(kServiceDomain)) {
    return Fail(Code::kInvalid, "{} is a service; ask for it with --service", Quoted(text));
  }
  return HostRule{any ? "*" : (below ? "*." : "") + parsed.host, parsed.port};
}

bool HostRule::MatchesHost(std::string_view host) const {
  if (!pattern.starts_with('*')) return host == pattern;
  return host.ends_with(std::string_view(pattern).substr(1));
}

std::vector<uint16_t> HostRule::Ports() const {
  return port != 0 ? std::vector<uint16_t>{port} : std::vector<uint16_t>{80, 443};
}

std::span<const Preset> Presets() { return kPresets; }

const Preset* FindPreset(std::string_view entry) {
  const auto* found = std::ranges::find(kPresets, AsciiLower(entry), &Preset::name);
  return found == kPresets.end() ? nullptr : found;
}

Result<> CheckAllowList(std::span<const std::string> entries) {
  RETURN_IF_ERROR(CheckLength(entries));
  for (const std::string& entry : entries) RETURN_IF_ERROR(HostRule::Parse(entry));
  return {};
}

Result<> CheckServiceList(std::span<const std::string> names) {
  RETURN_IF_ERROR(CheckLength(names));
  for (const std::string& name : names) {
    if (name.empty() || name.size() > 63 ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos) {
      return Fail(Code::kInvalid,
                  "{} is not a service's name, which has 1 to 63 lower-case letters, digits, "
                  "'-' and '_'",
                  Quoted(name));
    }
  }
  return {};
}

}  // namespace bulkhead
