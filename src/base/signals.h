#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>

namespace bulkhead {

// Gives every signal its default action and unblocks it, for a child that is about to execute
// another program. Async-signal-safe.
inline void ResetSignals() {
  // By system call, since glibc refuses to touch the two signals that it keeps for itself, which
  // posix_spawn leaves ignored. All zeros is the default action on every architecture.
  constexpr std::array<uint64_t, 4> kDefaultAction{};
  for (int number = 1; number < NSIG; ++number) {
    syscall(SYS_rt_sigaction, number, kDefaultAction.data(), nullptr, sizeof(uint64_t));
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace bulkhead
