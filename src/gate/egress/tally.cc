#include "gate/egress/tally.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/host_rule.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kMostWarnings = 5;

// By Ruling.
constexpr auto kReasons =
    std::to_array<std::string_view>({"", "", "private_address", "wrong_name", "service_rule",
                                     "malformed", "max_connections", "max_network", "unreachable"});

struct Installer {
  std::string_view preset;
  std::string_view programs;
  std::string_view verbs;
};

constexpr auto kInstallers = std::to_array<Installer>({
    {"pypi", "pip pip3 uv poetry pipenv", "install download wheel sync add"},
    {"npm", "npm yarn pnpm", "install i ci add"},
    {"debian", "apt apt-get", "install update"},
    {"crates", "cargo", "fetch build install"},
});

bool HasWord(std::string_view words, std::string_view word) {
  return std::ranges::count(Split(words, ' '), word) > 0;
}

std::string_view FlagFor(bool in_prepare) { return in_prepare ? "--prepare-allow" : "--allow"; }

std::string Remedy(const HostPort& server, bool in_prepare) {
  if (server.host.ends_with(kServiceDomain)) {
    if (in_prepare) return "the dependency step never gets services";
    return fmt::format("with --service {}, it is at http://{}/",
                       server.host.substr(0, server.host.size() - kServiceDomain.size()),
                       server.host);
  }
  const bool usual_port = server.port == 0 || server.port == 80 || server.port == 443;
  std::string entry = server.Text(usual_port ? server.port : 0);
  for (const Preset& preset : Presets()) {
    if (usual_port && HasWord(preset.hosts, server.host)) entry = preset.name;
  }
  return fmt::format("to allow it, add {} {}", FlagFor(in_prepare), entry);
}

}  // namespace

void Tally::Count(Refusal refusal) {
  const auto find = [&] {
    return std::ranges::find_if(entries_, [&](const Entry& entry) {
      return entry.first.ruling == refusal.ruling && entry.first.server == refusal.server;
    });
  };
  const auto alike = [&](const Entry& entry) {
    return (entry.first.ruling == Ruling::kAllowed) == (refusal.ruling == Ruling::kAllowed);
  };
  auto entry = find();
  if (entry == entries_.end() &&
      static_cast<size_t>(std::ranges::count_if(entries_, alike)) >= kMaxEntries) {
    refusal.server = {"*"};
    entry = find();
  }
  if (entry == entries_.end()) entry = entries_.insert(entry, {std::move(refusal)});
  ++entry->count;
}

std::string Tally::Explain(const Refusal& refusal) const {
  const std::string subject = refusal.server.host.empty() ? "a connection" : refusal.server.Text();
  if (refusal.ruling == Ruling::kUnreachable) {
    return fmt::format("the gateway could not reach {}: {}", subject, refusal.detail);
  }
  if (refusal.ruling == Ruling::kNotListed) {
    return fmt::format("the gateway denied {}; {}", subject, Remedy(refusal.server, in_prepare_));
  }
  return fmt::format("the gateway denied {}: {}", subject, refusal.detail);
}

std::vector<EgressCount> Tally::Counts() const {
  std::vector<EgressCount> counts;
  counts.reserve(entries_.size());
  for (const auto& [first, count] : entries_) {
    const char* verdict = first.ruling == Ruling::kAllowed       ? "allowed"
                          : first.ruling == Ruling::kUnreachable ? "failed"
                                                                 : "denied";
    counts.push_back({first.server.host, first.server.port, verdict,
                      std::string(kReasons.at(std::to_underlying(first.ruling))), in_prepare_,
                      count});
  }
  return counts;
}

std::vector<std::string> Tally::Warnings() const {
  std::vector<std::string> warnings;
  bool has_more = false;
  for (const Entry& entry : entries_) {
    if (entry.first.ruling == Ruling::kAllowed) continue;
    has_more = warnings.size() == kMostWarnings;
    if (has_more) break;
    warnings.push_back(Explain(entry.first));
  }
  if (has_more) warnings.emplace_back("the gateway refused more; see egress in the job's result");
  return warnings;
}

std::optional<std::string> SuggestPreset(const std::vector<std::string>& command, bool in_prepare) {
  std::string text;
  for (const std::string& argument : command) text += argument + " ";
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("\n\t;&|()/").contains(letter); }, ' ');
  const std::vector<std::string_view> words = Split(text, ' ');
  for (const Installer& installer : kInstallers) {
    const auto is_among = [](std::string_view list) {
      return [known = Split(list, ' ')](auto word) { return std::ranges::count(known, word) > 0; };
    };
    const auto program = std::ranges::find_if(words, is_among(installer.programs));
    if (std::none_of(program, words.end(), is_among(installer.verbs))) continue;
    return fmt::format("{} had no network; if it has to download packages, add {} {}",
                       in_prepare ? "the dependency step" : "the job", FlagFor(in_prepare),
                       installer.preset);
  }
  return std::nullopt;
}

}  // namespace bulkhead::egress
