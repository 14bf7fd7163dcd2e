#pragma once

#include <cstdint>

#include "base/clock.h"

namespace bulkhead {

// A token bucket that holds a tenth of a second's bytes, and starts full.
class LogRateLimit {
 public:
  // `bytes_per_second` is above zero.
  explicit LogRateLimit(uint64_t bytes_per_second);

  // Records bytes just taken, and returns when more may be asked for: `now`, or later.
  Clock::time_point Consume(uint64_t bytes, Clock::time_point now);

  // How many bytes a sender may have under way: a tenth of a second's, from 1 to 256 KiB.
  uint32_t window() const;

 private:
  uint64_t bytes_per_second_;
  Clock::time_point paid_until_ = Clock::time_point::min();
};

}  // namespace bulkhead
