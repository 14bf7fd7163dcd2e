#include "cli/background.h"

#include <pthread.h>

#include <csignal>
#include <memory>

namespace bulkhead::cli {

Result<> StartInBackground(std::move_only_function<void()> work) {
  using Work = decltype(work);
  const auto body = [](void* argument) -> void* {
    const std::unique_ptr<Work> own(static_cast<Work*>(argument));
    (*own)();
    return nullptr;
  };
  // Interrupts must reach the main thread, to wake it from a stalled write.
  sigset_t interrupts;
  sigset_t before;
  sigemptyset(&interrupts);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&interrupts, number);
  pthread_sigmask(SIG_BLOCK, &interrupts, &before);
  auto owned = std::make_unique<Work>(std::move(work));
  pthread_t thread{};
  const int failure = pthread_create(&thread, nullptr, body, owned.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (failure != 0) return SystemFailure(failure, "cannot start a thread");
  std::ignore = owned.release();
  pthread_detach(thread);
  return {};
}

}  // namespace bulkhead::cli
