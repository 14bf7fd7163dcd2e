#include "gate/logs/rate_limit.h"

#include <gtest/gtest.h>

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

constexpr Clock::time_point kStart{};

TEST(LogRateLimitTest, SavesUpATenthOfASecondAtMost) {
  LogRateLimit limit(1000);
  EXPECT_EQ(limit.Consume(50, kStart), kStart);
  const Clock::time_point later = kStart + 1h;
  EXPECT_NEAR(Milliseconds(limit.Consume(600, later) - later), 500, 0.01);
}

TEST(LogRateLimitTest, HoldsTheRateWhateverTheChunks) {
  for (const uint64_t chunk : {1, 100, 50'000}) {
    LogRateLimit limit(10'000);
    Clock::time_point now = kStart;
    for (uint64_t sent = 0; sent < 100'000; sent += chunk) now = limit.Consume(chunk, now);
    EXPECT_NEAR(Milliseconds(now - kStart), 9900, 1) << chunk;
  }
}

TEST(LogRateLimitTest, TheWindowFollowsTheRate) {
  EXPECT_EQ(LogRateLimit(1).window(), 1U);
  EXPECT_EQ(LogRateLimit(10'000).window(), 1000U);
  EXPECT_EQ(LogRateLimit(1ULL << 40).window(), 256U * 1024);
}

}  // namespace
}  // namespace bulkhead
