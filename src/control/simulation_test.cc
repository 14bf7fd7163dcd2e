#include "control/simulation.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace bulkhead {
namespace {

constexpr uint64_t kEvents = __has_feature(address_sanitizer) ? 50'000 : 1'000'000;

TEST(SimulationTest, KeepsEveryPromise) {
  Coverage coverage;
  if (const char* seed = std::getenv("BULKHEAD_SIMULATION_SEED")) {
    const Result<> played = Simulate(std::stoull(seed), coverage);
    ASSERT_TRUE(played) << played.error().message;
    return;
  }
  for (uint64_t seed = 1; coverage.events < kEvents; ++seed) {
    const Result<> played = Simulate(seed, coverage);
    ASSERT_TRUE(played) << played.error().message
                        << "\nReplay it with BULKHEAD_SIMULATION_SEED=" << seed;
  }
  EXPECT_EQ(coverage.cancels.size(), kJobStateNames.size());
  EXPECT_EQ(coverage.outcomes.size(), kOutcomeNames.size());
  for (const uint64_t count :
       {coverage.crashes, coverage.reloads, coverage.retries, coverage.releases,
        coverage.queue_timeouts, coverage.stale_events, coverage.publications}) {
    EXPECT_GT(count, kEvents / 2000);
  }
}

TEST(SimulationTest, ASeedDecidesTheWholeHistory) {
  const auto play = [](uint64_t seed) {
    Coverage coverage;
    EXPECT_TRUE(Simulate(seed, coverage));
    return std::pair(coverage.events, coverage.outcomes);
  };
  const auto first = play(7);
  EXPECT_EQ(play(7), first);
  EXPECT_NE(play(8), first);
}

// A fault may break another promise first, so several histories are tried.
testing::AssertionResult Finds(WiringFault fault, std::string_view words) {
  std::string said;
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    Coverage coverage;
    const Result<> played = Simulate(seed, coverage, fault);
    if (played) continue;
    const std::string& message = played.error().message;
    if (message.starts_with(fmt::format("seed {}: ", seed)) && message.contains(words)) {
      return testing::AssertionSuccess();
    }
    said += message + "\n";
  }
  return testing::AssertionFailure() << said;
}

TEST(SimulationTest, FindsEachFaultInTheWiring) {
  using enum WiringFault;
  EXPECT_TRUE(Finds(kIgnoresCaps, "max_running is oversold"));
  EXPECT_TRUE(Finds(kIgnoresCaps, "max_cpus or max_memory is oversold"));
  EXPECT_TRUE(Finds(kIgnoresGuarantees, "what reservations leave is oversold"));
  EXPECT_TRUE(Finds(kIgnoresHeadroom, "what the headroom leaves to batch is oversold"));
  EXPECT_TRUE(Finds(kIgnoresGenerations, "published a stale result"));
  EXPECT_TRUE(Finds(kTakesOverdueForStopped, "finished while its sandbox was alive"));
  EXPECT_TRUE(Finds(kRunsBeforeSaving, "has two sandboxes at once"));
  EXPECT_TRUE(Finds(kKeepsReservations, "never given back"));
  EXPECT_TRUE(Finds(kRestartForgetsReservations, "the capacity is oversold"));
  EXPECT_TRUE(Finds(kRestartForgetsCancels, "outlived its cancel"));
  EXPECT_TRUE(Finds(kRestartForgetsQueue, "never ended"));
  EXPECT_TRUE(Finds(kRestartGrantsRetries, "ran more often than its retries allow"));
}

}  // namespace
}  // namespace bulkhead
