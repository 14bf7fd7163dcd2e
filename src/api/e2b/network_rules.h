// E2B's rules for outgoing traffic, as a part of an `allow` list.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace bulkhead::api::e2b {

struct NetworkRules {
  std::vector<std::string> allow_out;
  std::vector<std::string> deny_out;
  bool allow_internet = true;

  bool operator==(const NetworkRules&) const = default;
};

// What is left of `whole`. Any allow_out is all that is left, and wins over the denials. An entry
// of it that `whole` lacks is kept, for Sessions::Narrow to refuse. kInvalid, naming the rule, if
// the gateway could not enforce one.
Result<std::vector<std::string>> ApplyRules(const NetworkRules& rules,
                                            const std::vector<std::string>& whole);

}  // namespace bulkhead::api::e2b
