#include "config/egress_sections.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/escape.h"
#include "base/spelling.h"
#include "base/text.h"
#include "model/host_rule.h"

namespace bulkhead {
namespace {

constexpr uint64_t kMostConnections = 512;
constexpr size_t kNone = std::string::npos;

// The gateway writes these itself.
constexpr std::array<std::string_view, 5> kOwnHeaders{"host", "content-length", "connection",
                                                      "transfer-encoding", "accept-encoding"};

bool IsPlainLine(std::string_view text) { return EscapeLine(text) == text; }

// A value in the file, with what an error needs to point at it.
struct Entry {
  const toml::node& node;
  std::string key;
  std::string name;  // With its sections.
  std::string_view file_name;

  std::string Place() const {
    return fmt::format("{}:{}", EscapeLine(file_name), node.source().begin.line);
  }

  Failure Refuse(std::string_view why) const {
    return Fail(Code::kInvalid, "{}: {}: {}", Place(), EscapeLine(name), why);
  }

  // With `known`, no other key may be there.
  Result<std::vector<Entry>> Keys(const std::vector<std::string_view>& known = {}) const {
    if (!node.is_table()) return Refuse(fmt::format("it must be a section; write [{}]", name));
    std::vector<Entry> entries;
    for (const auto& [inner, value] : *node.as_table()) {
      const Entry& entry = entries.emplace_back(value, std::string(inner.str()),
                                                fmt::format("{}.{}", name, inner.str()), file_name);
      if (known.empty() || std::ranges::count(known, inner.str()) > 0) continue;
      return Fail(Code::kInvalid, "{}: unknown key {}; did you mean {}.{}?", entry.Place(),
                  Quoted(entry.name), EscapeLine(name), NearestWord(inner.str(), known));
    }
    return entries;
  }

  template <typename Parse>
  auto As(Parse parse) const -> decltype(parse(std::string_view())) {
    if (!node.is_string() && !node.is_integer()) return Refuse("it must be a string or a number");
    auto parsed = parse(node.is_string() ? node.as_string()->get()
                                         : std::to_string(node.as_integer()->get()));
    if (!parsed) return Refuse(parsed.error().message);
    return parsed;
  }

  template <typename Value>
  Result<std::vector<Value>> ListOf(Result<Value> (*parse)(std::string_view)) const {
    if (!node.is_array()) return Refuse("it must be a list, like [\"a\", \"b\"]");
    std::vector<Value> values;
    for (const toml::node& element : *node.as_array()) {
      ASSIGN_OR_RETURN(values.emplace_back(), Entry{element, key, name, file_name}.As(parse));
    }
    return values;
  }
};

// The text is not quoted: it might be a credential.
Result<std::string> Line(std::string_view text) {
  if (!text.empty() && text.size() <= 4096 && IsPlainLine(text)) return std::string(text);
  return Fail(Code::kInvalid, "it must be a plain line of 1 to 4096 bytes");
}

Result<std::string> ReadFilePath(const Entry& entry) {
  ASSIGN_OR_RETURN(const std::string path, entry.As(Line));
  std::error_code error;
  const std::filesystem::path file = std::filesystem::absolute(entry.file_name, error);
  if (error) return entry.Refuse("cannot find the configuration's folder");
  return (file.parent_path() / path).string();
}

Result<WebUrl> BaseUrl(std::string_view text) {
  ASSIGN_OR_RETURN(WebUrl url, WebUrl::Parse(text));
  if (url.path.find_first_of("?\"\\") != kNone) {
    return Fail(Code::kInvalid, "the URL must not hold a query, a quote or a backslash");
  }
  if (url.server.host.ends_with(kServiceDomain)) {
    return Fail(Code::kInvalid, "the URL must name a real server, not a service");
  }
  while (url.path.ends_with('/')) url.path.pop_back();
  return url;
}

Result<HostPort> Resolver(std::string_view text) {
  ASSIGN_OR_RETURN(HostPort server, HostPort::Parse(text, 53));
  if (IpAddress::Parse(server.host)) return server;
  return Fail(Code::kInvalid, "{} is not an address, like 10.0.0.2 or 10.0.0.2:53", Quoted(text));
}

Result<HostPort> Proxy(std::string_view text) {
  ASSIGN_OR_RETURN(WebUrl url, BaseUrl(text));
  if (!url.tls && url.path.empty()) return std::move(url.server);
  return Fail(Code::kInvalid, "write it like http://proxy.example.com:3128");
}

Result<uint64_t> Connections(std::string_view text) {
  const Result<uint64_t> count = ParseCount(text);
  if (count && *count >= 1 && *count <= kMostConnections) return *count;
  return Fail(Code::kInvalid, "{} is not a whole number from 1 to {}", Quoted(text),
              kMostConnections);
}

Result<uint64_t> Rate(std::string_view text) {
  ASSIGN_OR_RETURN(const uint64_t size, ParseSize(text));
  if (size >= kKiB) return size;
  return Fail(Code::kInvalid, "{} is less than 1 KiB; a bare number is bytes", Quoted(text));
}

Result<RequestRule> ParseRequestRule(std::string_view text) {
  const std::vector<std::string_view> words = Split(text, ' ');
  if (words.size() != 2 || !IsPlainLine(text) || !words[1].starts_with('/') ||
      (words[0] != "*" && words[0].find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") != kNone)) {
    return Fail(Code::kInvalid, "{} is not a method in capitals and a path, like 'GET /invoices/*'",
                Quoted(text));
  }
  const std::string framed = fmt::format("{}/", words[1]);
  if (words[1].find_first_of("?#%\\") != kNone || words[1].contains("//") ||
      framed.contains("/./") || framed.contains("/../")) {
    return Fail(Code::kInvalid,
                "{} can match nothing: paths are compared decoded, normalised and "
                "without their query",
                Quoted(text));
  }
  return RequestRule{std::string(words[0]), std::string(words[1])};
}

Result<HeaderSource> ReadHeaderSource(const Entry& entry) {
  HeaderSource source;
  if (!entry.node.is_table()) {
    ASSIGN_OR_RETURN(source.text, entry.As(Line));
    return source;
  }
  ASSIGN_OR_RETURN(const std::vector<Entry> keys, entry.Keys({"file", "env", "prefix"}));
  const toml::table& table = *entry.node.as_table();
  if (table.contains("file") == table.contains("env")) {
    return entry.Refuse(R"(write either { file = "PATH" } or { env = "NAME" })");
  }
  source.kind = table.contains("file") ? HeaderSource::Kind::kFile : HeaderSource::Kind::kVariable;
  for (const Entry& part : keys) {
    std::string& field = part.key == "prefix" ? source.prefix : source.text;
    ASSIGN_OR_RETURN(field, part.key == "file" ? ReadFilePath(part) : part.As(Line));
  }
  return source;
}

Result<> ReadHeaders(const Entry& section, ServiceConfig& service) {
  ASSIGN_OR_RETURN(const std::vector<Entry> headers, section.Keys());
  std::set<std::string> seen;
  for (const Entry& header : headers) {
    const std::string lower = AsciiLower(header.key);
    if (lower.empty() ||
        lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != kNone) {
      return header.Refuse("this is not a header's name");
    }
    if (std::ranges::count(kOwnHeaders, lower) > 0 || lower.starts_with("x-bulkhead-")) {
      return header.Refuse("the gateway sets this header itself");
    }
    if (!seen.insert(lower).second) return header.Refuse("this header is given twice");
    ASSIGN_OR_RETURN(service.headers[header.key], ReadHeaderSource(header));
  }
  return {};
}

Result<ServiceConfig> ReadService(const Entry& section) {
  if (const Result<> named = CheckServiceList({&section.key, 1}); !named) {
    return section.Refuse(named.error().message);
  }
  ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                   section.Keys({"url", "headers", "allow", "ca_file"}));
  ServiceConfig service;
  for (const Entry& entry : entries) {
    if (entry.key == "url") {
      ASSIGN_OR_RETURN(service.url, entry.As(BaseUrl));
    } else if (entry.key == "headers") {
      RETURN_IF_ERROR(ReadHeaders(entry, service));
    } else if (entry.key == "allow") {
      ASSIGN_OR_RETURN(service.allow, entry.ListOf(ParseRequestRule));
    } else {
      ASSIGN_OR_RETURN(service.ca_file, ReadFilePath(entry));
    }
  }
  if (service.url.server.host.empty()) return section.Refuse("url is required");
  return service;
}

Result<> ReadMirrors(const Entry& section, EgressConfig& config) {
  std::vector<std::string_view> presets;
  for (const Preset& preset : Presets()) presets.push_back(preset.name);
  ASSIGN_OR_RETURN(const std::vector<Entry> mirrors, section.Keys(presets));
  for (const Entry& mirror : mirrors) {
    ASSIGN_OR_RETURN(config.mirrors[mirror.key], mirror.As(BaseUrl));
  }
  return {};
}

Result<> ReadEgress(const Entry& section, EgressConfig& config) {
  ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                   section.Keys({"allow_private", "resolver", "proxy", "proxy_authorization",
                                 "proxy_bypass", "max_connections", "max_rate", "mirrors"}));
  for (const Entry& entry : entries) {
    if (entry.key == "allow_private") {
      ASSIGN_OR_RETURN(config.allow_private, entry.ListOf(AddressRange::Parse));
    } else if (entry.key == "resolver") {
      ASSIGN_OR_RETURN(config.resolver, entry.As(Resolver));
    } else if (entry.key == "proxy") {
      ASSIGN_OR_RETURN(config.proxy, entry.As(Proxy));
    } else if (entry.key == "proxy_authorization") {
      ASSIGN_OR_RETURN(config.proxy_authorization, ReadHeaderSource(entry));
    } else if (entry.key == "proxy_bypass") {
      ASSIGN_OR_RETURN(config.proxy_bypass, entry.ListOf(AddressRange::Parse));
    } else if (entry.key == "max_connections") {
      ASSIGN_OR_RETURN(config.max_connections, entry.As(Connections));
    } else if (entry.key == "max_rate") {
      ASSIGN_OR_RETURN(config.max_rate, entry.As(Rate));
    } else {
      RETURN_IF_ERROR(ReadMirrors(entry, config));
    }
  }
  return {};
}

}  // namespace

Result<EgressConfig> TakeEgressSections(toml::table& document, std::string_view file_name) {
  EgressConfig config;
  if (const toml::node* node = document.get("egress")) {
    RETURN_IF_ERROR(ReadEgress({*node, "egress", "egress", file_name}, config));
  }
  if (const toml::node* node = document.get("services")) {
    ASSIGN_OR_RETURN(const std::vector<Entry> sections,
                     Entry{*node, "services", "services", file_name}.Keys());
    for (const Entry& section : sections) {
      ASSIGN_OR_RETURN(config.services[section.key], ReadService(section));
    }
  }
  document.erase("egress");
  document.erase("services");
  return config;
}

}  // namespace bulkhead
