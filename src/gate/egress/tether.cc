#include "gate/egress/tether.h"

namespace bulkhead::egress {
namespace {

struct Readiness {
  Signal changed;
  std::optional<bool> ready;
};

Task<> Report(std::shared_ptr<AsyncFd> fd, bool writable, std::shared_ptr<Readiness> readiness) {
  readiness->ready = co_await (writable ? fd->Writable() : fd->Readable());
  readiness->changed.Notify();
}

}  // namespace

Result<Tether::Handle> Tether::Watch(Fd fd) {
  if (cut_) return Fail(Code::kCancelled, "the connection was cut");
  ASSIGN_OR_RETURN(AsyncFd watched, AsyncFd::Watch(loop_, std::move(fd)));
  auto handle = std::make_shared<AsyncFd>(std::move(watched));
  std::erase_if(watched_, [](const auto& each) { return each.expired(); });
  watched_.push_back(handle);
  return handle;
}

Task<bool> Tether::Await(Handle fd, bool writable, Clock::time_point deadline) {
  if (deadline == kNoDeadline) co_return co_await (writable ? fd->Writable() : fd->Readable());
  const auto readiness = std::make_shared<Readiness>();
  Spawn(loop_, Report(fd, writable, readiness));
  co_await readiness->changed.Until([&] { return readiness->ready.has_value(); }, deadline);
  co_return readiness->ready.value_or(false) && *fd;
}

Task<> Tether::SleepUntil(Clock::time_point time) {
  if (!cut_) co_await was_cut_.Wait(time);
}

void Tether::Cut() {
  cut_ = true;
  for (const auto& each : std::exchange(watched_, {})) {
    if (const Handle fd = each.lock()) fd->Close();
  }
  was_cut_.Notify();
}

}  // namespace bulkhead::egress
