#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace bulkhead {

using Clock = std::chrono::steady_clock;

// Milliseconds, to the microsecond, as results report them.
inline double Milliseconds(Clock::duration span) {
  return static_cast<double>(std::chrono::round<std::chrono::microseconds>(span).count()) / 1000;
}

inline int64_t UnixMilliseconds() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

// RFC 3339, in UTC.
std::string Timestamp(int64_t unix_milliseconds);

}  // namespace bulkhead
