#include "gate/egress/service_request.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/escape.h"
#include "base/text.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kMaxPathBytes = 8192;
constexpr size_t kNone = std::string_view::npos;

// The starts of their names.
constexpr auto kForgeable = std::to_array<std::string_view>(
    {"x-bulkhead-", "forwarded", "x-forwarded-", "x-real-ip", "x-http-method", "x-method-override",
     "x-original-", "x-rewrite-url", "accept-encoding", "transfer-encoding", "content-length"});

Failure Ambiguous(std::string_view what) {
  return Fail(Code::kForbidden, "the path holds {}, which servers read in differing ways", what);
}

// The byte that the text's first three encode.
std::optional<char> EscapeAt(std::string_view text) {
  uint8_t byte = 0;
  if (text.size() < 3 || text[0] != '%') return std::nullopt;
  if (std::from_chars(&text[1], text.begin() + 3, byte, 16).ptr != text.begin() + 3) return {};
  return static_cast<char>(byte);
}

bool IsUnreserved(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || std::string_view("-._~").contains(letter);
}

// Escapes that are kept get capital digits.
std::string Decode(std::string_view text, bool (*wanted)(char)) {
  std::string decoded;
  while (!text.empty()) {
    const std::optional<char> byte = EscapeAt(text);
    if (byte && !wanted(*byte)) {
      decoded += fmt::format("%{:02X}", static_cast<uint8_t>(*byte));
    } else {
      decoded += byte.value_or(text[0]);
    }
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

bool AnyByte(char /*byte*/) { return true; }
bool NoSlash(char byte) { return byte != '/'; }

Result<> CheckSegment(std::string_view segment) {
  const std::string plain = Decode(segment, AnyByte);
  if (plain.contains('\\')) return Ambiguous("a backslash");
  if (EscapeLine(plain) != plain) return Ambiguous("a control character or invalid UTF-8");
  if (Decode(plain, AnyByte) != plain) return Ambiguous("a doubly encoded character");
  if (("/" + plain + "/").contains("//")) return Ambiguous("an encoded slash beside another");
  for (const std::string_view part : Split(plain, '/')) {
    // Some servers drop parameters, and some drop spaces and further dots.
    if (part.substr(0, part.find_first_of(";?#")).find_first_not_of(". ") == kNone) {
      return Ambiguous("a disguised dot segment");
    }
  }
  return {};
}

// `*` matches within one segment, and as the pattern's last character, all the rest.
bool PathMatches(std::string_view pattern, std::string_view path) {
  size_t at = 0;
  size_t star = kNone;
  size_t resume = 0;
  for (size_t next = 0; next < path.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      if (at + 1 == pattern.size()) return true;
      star = at++;
      resume = next;
    } else if (at < pattern.size() && pattern[at] == path[next]) {
      ++at;
      ++next;
    } else if (star != kNone && path[resume] != '/') {
      at = star + 1;
      next = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == kNone;
}

// CGI and its heirs read '_' in a header's name as '-'.
std::string Folded(std::string_view name) {
  std::string folded = AsciiLower(name);
  std::ranges::replace_if(folded, [](char letter) { return letter == '_' || letter == '.'; }, '-');
  return folded;
}

}  // namespace

Result<std::string> NormalisePath(std::string_view target) {
  const std::string_view raw = target.substr(0, target.find('?'));
  if (!raw.starts_with('/') || raw.size() > kMaxPathBytes) {
    return Fail(Code::kForbidden, "the path must start with / and have at most 8192 bytes");
  }
  for (size_t at = raw.find('%'); at != kNone; at = raw.find('%', at + 1)) {
    if (!EscapeAt(raw.substr(at))) return Ambiguous("a stray '%'");
  }
  const std::string decoded = Decode(raw, IsUnreserved);
  std::string path;
  for (const std::string_view segment : Split(decoded, '/')) {
    if (segment == "..") {
      if (path.empty()) return Fail(Code::kForbidden, "the path leaves the service through '..'");
      path.erase(path.rfind('/'));
    } else if (segment != ".") {
      RETURN_IF_ERROR(CheckSegment(segment));
      path.append("/").append(segment);
    }
  }
  if (decoded.ends_with('/') || decoded.ends_with("/.") || decoded.ends_with("/..")) path += '/';
  return path.append(target.substr(raw.size()));
}

Result<std::string> JudgeRequest(const ServiceConfig& service, std::string_view method,
                                 std::string_view target) {
  ASSIGN_OR_RETURN(std::string normal, NormalisePath(target));
  const std::string_view path = std::string_view(normal).substr(0, normal.find('?'));
  // npm writes @scope%2Fname. A rule must hold whether or not the server takes that for a slash,
  // and whether or not it drops what follows a semicolon.
  const std::string decoded = Decode(path, AnyByte);
  const std::array readings{decoded, Decode(path, NoSlash), decoded.substr(0, decoded.find(';'))};
  const auto allows = [&](const RequestRule& rule) {
    const auto matches = [&](const std::string& each) { return PathMatches(rule.path, each); };
    return (rule.method == "*" || rule.method == method) && std::ranges::all_of(readings, matches);
  };
  // TRACE exists to send the request back, credential and all.
  const std::string lower = AsciiLower(method);
  if (lower != "trace" && lower != "track" && lower != "connect" &&
      std::ranges::any_of(service.allow, allows)) {
    return normal;
  }
  return Fail(Code::kForbidden, "the service's allow list has nothing for {}",
              Quoted(fmt::format("{} {}", method, path)));
}

void VouchFor(const Caller& caller, const ServiceConfig& service, Headers& headers) {
  std::erase_if(headers.fields, [&](const auto& field) {
    const std::string name = Folded(field.first);
    return std::ranges::any_of(kForgeable, [&](auto start) { return name.starts_with(start); }) ||
           std::ranges::any_of(service.headers,
                               [&](const auto& own) { return Folded(own.first) == name; });
  });
  // An echo of the credential could not be found in a compressed answer.
  headers.Add("Accept-Encoding", "identity");
  headers.Add("X-Bulkhead-Tenant", caller.tenant);
  headers.Add("X-Bulkhead-Job", caller.job);
  headers.Add("X-Bulkhead-Generation", std::to_string(caller.generation));
}

void RewriteLocation(const ServiceConfig& service, std::string_view alias, Headers& headers) {
  const WebUrl& base = service.url;
  for (auto& [name, value] : headers.fields) {
    if (AsciiLower(name) != "location") continue;
    const bool is_path = value.starts_with('/') && !value.starts_with("//");
    const Result<WebUrl> url =
        is_path ? WebUrl{base.tls, base.server, value} : WebUrl::Parse(value);
    if (url && url->tls == base.tls && url->server == base.server &&
        url->path.starts_with(base.path + "/")) {
      value = fmt::format("http://{}{}", alias, url->path.substr(base.path.size()));
    }
  }
}

}  // namespace bulkhead::egress
