#include "gate/logs/rate_limit.h"

#include <algorithm>

#include "base/result.h"

namespace bulkhead {
namespace {

constexpr int kBurstsPerSecond = 10;
constexpr auto kBurst = std::chrono::milliseconds(1000 / kBurstsPerSecond);
constexpr uint64_t kLargestWindow = 256 * 1024;

}  // namespace

LogRateLimit::LogRateLimit(uint64_t bytes_per_second) : bytes_per_second_(bytes_per_second) {
  CHECK(bytes_per_second > 0);
}

Clock::time_point LogRateLimit::Consume(uint64_t bytes, Clock::time_point now) {
  const std::chrono::duration<double> cost(static_cast<double>(bytes) /
                                           static_cast<double>(bytes_per_second_));
  paid_until_ = std::max(paid_until_, now - kBurst) + std::chrono::ceil<Clock::duration>(cost);
  return std::max(paid_until_, now);
}

uint32_t LogRateLimit::window() const {
  return static_cast<uint32_t>(
      std::clamp<uint64_t>(bytes_per_second_ / kBurstsPerSecond, 1, kLargestWindow));
}

}  // namespace bulkhead
