// The settings [egress] and [services.NAME]. docs/network.md describes each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/host_name.h"
#include "model/units.h"

namespace bulkhead {

// Where a header's value comes from. A secret is read at each use, and is never held here.
struct HeaderSource {
  enum class Kind : uint8_t { kText, kFile, kVariable };

  Kind kind = Kind::kText;
  std::string text;    // The value, the file's path or the variable's name.
  std::string prefix;  // Goes before a secret, such as "Bearer ".

  bool operator==(const HeaderSource&) const = default;
};

// "GET /invoices/*"
struct RequestRule {
  std::string method;  // Or "*".
  std::string path;

  bool operator==(const RequestRule&) const = default;
};

struct ServiceConfig {
  WebUrl url;  // Its path has no final slash.
  std::map<std::string, HeaderSource> headers;
  std::vector<RequestRule> allow;
  std::string ca_file;  // Empty for the host's authorities.

  bool operator==(const ServiceConfig&) const = default;
};

struct EgressConfig {
  std::vector<AddressRange> allow_private;
  std::optional<HostPort> resolver;
  std::optional<HostPort> proxy;
  std::optional<HeaderSource> proxy_authorization;
  std::vector<AddressRange> proxy_bypass;
  uint64_t max_connections = 128;         // Of one job, at once.
  uint64_t max_rate = kGiB;               // Bytes a second, for one job.
  std::map<std::string, WebUrl> mirrors;  // By preset.
  std::map<std::string, ServiceConfig> services;

  bool operator==(const EgressConfig&) const = default;
};

}  // namespace bulkhead
