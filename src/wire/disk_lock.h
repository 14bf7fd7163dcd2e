#pragma once

#include <sys/file.h>

#include <thread>

#include "base/clock.h"
#include "base/fd.h"

namespace bulkhead::wire {

// A session's disk is locked for as long as a loop device or a VMM has it, which may be a while
// after its sandbox has stopped. This blocks until the lock is the caller's.
inline Result<> LockDisk(const Fd& file) {
  constexpr std::chrono::seconds kPatience{50};
  const Clock::time_point deadline = Clock::now() + kPatience;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return FailErrno("cannot lock the session's disk");
    if (Clock::now() > deadline)
      return Fail(Code::kBusy, "an earlier sandbox still has the session's disk");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return {};
}

}  // namespace bulkhead::wire
