// Requests for a sandbox's ports: which sandbox they are for, and whether they may reach it.
#pragma once

#include <optional>

#include "api/e2b/memory.h"
#include "api/e2b/sandbox_call.h"

namespace bulkhead::api::e2b {

// Stands in for server.domain, so that getHost never names the hosted service.
constexpr std::string_view kFallbackDomain = "localhost";

struct Destination {
  SessionId id;                // Empty for a signed URL.
  uint16_t port = kAgentPort;  // 0 if the header is malformed.
  bool by_domain = false;      // It came by a host below server.domain.
};

std::optional<Destination> FindDestination(const http::Request& request, std::string_view domain);

// Fills in the caller once it is known.
Task<Result<>> ServeTraffic(Call& call, Memory& memory, Destination destination);

}  // namespace bulkhead::api::e2b
