#include "check/interrupts.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace bulkhead::check {
namespace {

sigset_t Interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // A blocked signal is kept even if it is ignored, which would defeat nohup.
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  return signals;
}

}  // namespace

void HoldInterrupts() {
  sigset_t signals = Interrupts();
  sigaddset(&signals, SIGPIPE);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

bool InterruptIsPending() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(std::array{SIGINT, SIGTERM, SIGHUP},
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

Result<Fd> WatchInterrupts() {
  const sigset_t signals = Interrupts();
  return Own(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch for interrupts");
}

Result<bool> AwaitReadable(const Fd& file, const Fd& interrupts, Clock::time_point deadline) {
  std::array<pollfd, 2> watched{
      {{.fd = file.get(), .events = POLLIN}, {.fd = interrupts.get(), .events = POLLIN}}};
  const std::chrono::nanoseconds left = std::max(deadline - Clock::now(), Clock::duration::zero());
  const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
  RETURN_IF_ERROR(Checked(
      TEMP_FAILURE_RETRY(ppoll(watched.data(), watched.size(), &timeout, nullptr)), "cannot wait"));
  if (watched[1].revents != 0) return Fail(Code::kCancelled, "interrupted");
  return watched[0].revents != 0;
}

Result<> SleepUntil(Clock::time_point deadline) {
  ASSIGN_OR_RETURN(const Fd interrupts, WatchInterrupts());
  RETURN_IF_ERROR(AwaitReadable(Fd(), interrupts, deadline));
  return {};
}

}  // namespace bulkhead::check
