// Judging a request to a service, and what the gateway changes in it. Pure.
#pragma once

#include <string>
#include <string_view>

#include "config/egress_config.h"
#include "gate/egress/http_message.h"

namespace bulkhead::egress {

// Whose request it is. The gateway knows from the stream that it came on.
struct Caller {
  std::string tenant;
  std::string job;
  uint32_t generation = 0;
};

// Resolves dot segments and repeated slashes, and decodes what need not be encoded. The query is
// kept as it is. Refuses a path that servers read in differing ways.
Result<std::string> NormalisePath(std::string_view target);

// The normalised target, if one of the rules allows it. Otherwise kForbidden.
Result<std::string> JudgeRequest(const ServiceConfig& service, std::string_view method,
                                 std::string_view target);

// Drops every header with which a workload could pose as another, or ask for another method or path
// than the one that was judged. Then adds the caller's.
void VouchFor(const Caller& caller, const ServiceConfig& service, Headers& headers);

// Turns a Location below the service's URL into one below http://`alias`.
void RewriteLocation(const ServiceConfig& service, std::string_view alias, Headers& headers);

}  // namespace bulkhead::egress
