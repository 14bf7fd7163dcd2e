#pragma once

#include <cstdint>

#include "gate/logs/rate_limit.h"

namespace bulkhead::egress {

// The bytes that all of a sandbox's connections exchange with the outside, and their pace.
struct Meter {
  uint64_t allowance = 0;
  LogRateLimit rate;
  uint64_t used = 0;
  bool exceeded = false;

  // False, now and from now on, if they are past the allowance. They are then not to be passed on.
  bool Charge(uint64_t bytes) {
    exceeded = exceeded || bytes > allowance - used;
    if (!exceeded) used += bytes;
    return !exceeded;
  }
};

}  // namespace bulkhead::egress
