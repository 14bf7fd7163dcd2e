#include "service/log_relay.h"

namespace bulkhead {
namespace {

FrameKind KindOf(wire::Channel channel) {
  if (channel.process == 0) return FrameKind::kPrepare;
  return channel.fd == 1 ? FrameKind::kStdout : FrameKind::kStderr;
}

}  // namespace

void LogRelay::Take(const wire::Data& data) {
  const Result<> appended = job_.log->collector()->Append(
      KindOf(data.channel), generation_, static_cast<uint16_t>(data.channel.process), data.bytes);
  if (!appended) failure_ = appended.error();
  job_.changed.Notify();

  owed_[data.channel] += static_cast<uint32_t>(data.bytes.size());
  const Clock::time_point now = Clock::now();
  due_ = rate_.Consume(data.bytes.size(), now);
  if (waiting_) return;
  if (due_ <= now) return Grant();
  waiting_ = true;
  Spawn(loop_, GrantWhenDue(shared_from_this()));
}

Task<> LogRelay::GrantWhenDue(std::shared_ptr<LogRelay> self) {
  while (Clock::now() < self->due_) co_await Sleep(self->due_ - Clock::now());
  self->waiting_ = false;
  self->Grant();
}

void LogRelay::Grant() {
  const std::shared_ptr<GuestLink> link = link_.lock();
  if (!link || link->closed()) return;
  for (auto& [channel, owed] : owed_) {
    // A few lines are not worth waking the agent for.
    if (owed > window() / 4) link->Grant(channel, std::exchange(owed, 0));
  }
}

}  // namespace bulkhead
