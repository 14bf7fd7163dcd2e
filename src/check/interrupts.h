// Ctrl-C, SIGTERM and SIGHUP stay pending instead of ending the program. Waits then fail with
// kCancelled, and destructors clean up as after any other error.
#pragma once

#include "base/clock.h"
#include "base/fd.h"

namespace bulkhead::check {

constexpr int kExitInterrupted = 130;

// Also makes a write to a closed pipe fail rather than kill. Call it before starting a thread.
void HoldInterrupts();
bool InterruptIsPending();

// Readable from the first interrupt on.
Result<Fd> WatchInterrupts();

// True once `file` is readable, and false at the deadline. Either descriptor may be closed.
Result<bool> AwaitReadable(const Fd& file, const Fd& interrupts, Clock::time_point deadline);
Result<> SleepUntil(Clock::time_point deadline);

}  // namespace bulkhead::check
