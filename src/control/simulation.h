// Drives the Scheduler and the Lifecycle through a random history, and checks every step of it.
#pragma once

#include <cstdint>
#include <map>

#include "base/result.h"
#include "model/job_state.h"

namespace bulkhead {

// A mistake made on purpose in the simulated daemon, to show that the checks find it.
enum class WiringFault : uint8_t {
  kNone,
  kIgnoresCaps,
  kIgnoresGuarantees,
  kIgnoresHeadroom,
  kIgnoresGenerations,
  kTakesOverdueForStopped,
  kRunsBeforeSaving,
  kKeepsReservations,
  kRestartForgetsReservations,
  kRestartForgetsCancels,
  kRestartForgetsQueue,
  kRestartGrantsRetries,
};

// What the histories have covered.
struct Coverage {
  uint64_t events = 0;
  uint64_t crashes = 0;
  uint64_t reloads = 0;
  uint64_t retries = 0;
  uint64_t releases = 0;
  uint64_t queue_timeouts = 0;
  uint64_t stale_events = 0;  // Of a generation that a retry had replaced.
  uint64_t publications = 0;
  std::map<JobState, uint64_t> cancels;
  std::map<Outcome, uint64_t> outcomes;
};

// Plays a few thousand events, which depend only on the arguments, and adds them to `coverage`.
// The error names the seed and the first promise that was broken.
Result<> Simulate(uint64_t seed, Coverage& coverage, WiringFault fault = WiringFault::kNone);

}  // namespace bulkhead
