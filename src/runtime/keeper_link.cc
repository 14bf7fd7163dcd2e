#include "runtime/keeper_link.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <boost/asio/this_coro.hpp>
#include <csignal>

#include "base/log.h"

namespace bulkhead {
namespace {

// The wait does not count against the keeper.
Task<Semaphore::Permit> TakeTurn(Semaphore& turns, Clock::time_point& deadline) {
  const Clock::time_point since = Clock::now();
  Semaphore::Permit turn = co_await turns.Acquire();
  deadline += Clock::now() - since;
  co_return turn;
}

}  // namespace

Result<> KeeperLink::Open(const Executor& loop, Fd socket) {
  ASSIGN_OR_RETURN(socket_, AsyncFd::Watch(loop, std::move(socket)));
  Spawn(loop, Read(shared_from_this()));
  return {};
}

void KeeperLink::Close() {
  remains_.clear();
  inspection_ = {};
  stream_.Reset();
  pidfd_.Reset();
  watched_pidfd_.Close();
  socket_.Close();
}

Task<> KeeperLink::Read(std::shared_ptr<KeeperLink> self) {
  while (co_await self->socket_.Readable()) {
    auto reply = wire::Receive<wire::KeeperReply>(self->socket_.get());
    if (!reply && reply.error().system_error == EAGAIN) continue;
    if (!reply || !*reply) {
      if (!self->stopped_) co_await self->StopWithoutKeeper();
      co_return;
    }
    self->Handle(std::move(**reply));
    self->changed_->Notify();
  }
}

Task<> KeeperLink::StopWithoutKeeper() {
  if (!failure_) failure_ = Error{Code::kUnavailable, "the sandbox's keeper died"};
  changed_->Notify();
  // Without a pidfd the process was never ours to use, and the jail sweeps it away.
  if (pidfd_) {
    syscall(SYS_pidfd_send_signal, pidfd_.get(), SIGKILL, nullptr, 0);
    Result<AsyncFd> watched = AsyncFd::Watch(co_await asio::this_coro::executor, std::move(pidfd_));
    if (!watched) co_return LogIfError(Failure(watched.error()));
    watched_pidfd_ = std::move(*watched);
    if (!co_await watched_pidfd_.Readable()) co_return;
  }
  stopped_ = true;
  changed_->Notify();
}

void KeeperLink::Handle(wire::Packet<wire::KeeperReply> reply) {
  if (std::holds_alternative<wire::Started>(reply.message)) {
    started_ = true;
    stream_ = std::move(reply.fds.at(0));
    pidfd_ = std::move(reply.fds.at(1));
  } else if (std::holds_alternative<wire::Attached>(reply.message)) {
    attached_ = true;
  } else if (const auto* measured = std::get_if<wire::Measured>(&reply.message)) {
    meter_ = measured->meter;
    measured_ |= measured->asked;
  } else if (const auto* stopped = std::get_if<wire::Stopped>(&reply.message)) {
    meter_ = stopped->meter;
    complaint_ = stopped->complaint;
    remains_ = std::move(reply.fds);
    stopped_ = true;
  } else if (auto* inspected = std::get_if<wire::Inspected>(&reply.message)) {
    inspection_ = {std::move(*inspected), std::move(reply.fds)};
    inspected_ = true;
  } else if (!failure_) {
    failure_ = std::get<Error>(std::move(reply.message));
  }
}

// Only a few requests are ever unanswered, so the socket has room. The reader finds out if the
// keeper has died.
void KeeperLink::Send(const wire::KeeperRequest& request) {
  std::ignore = wire::Send(socket_.get(), request);
}

Task<Result<>> KeeperLink::Await(const bool& answered, Clock::time_point deadline,
                                 const char* what) {
  co_await changed_->Until([&] { return answered || failure_ || stopping_; }, deadline);
  if (stopping_) co_return Fail(Code::kCancelled, "the sandbox was stopped");
  if (failure_) co_return Failure(*failure_);
  if (!answered) co_return Fail(Code::kTimedOut, "the host took too long to {} the sandbox", what);
  co_return Result<>();
}

Task<Result<Fd>> KeeperLink::AwaitStart(Clock::time_point deadline) {
  CO_RETURN_IF_ERROR(co_await Await(started_, deadline, "start"));
  co_return std::move(stream_);
}

Task<Result<>> KeeperLink::Attach(wire::Attach job, Clock::time_point deadline) {
  if (!stopping_) Send(std::move(job));
  return Await(attached_, deadline, "furnish");
}

Task<Result<>> KeeperLink::Measure(Clock::time_point deadline) {
  const Semaphore::Permit turn = co_await TakeTurn(inspecting_, deadline);
  measured_ = false;
  if (!stopping_) Send(wire::Measure{});
  co_return co_await Await(measured_, deadline, "measure");
}

Task<Result<wire::Packet<wire::Gauges>>> KeeperLink::Inspect(wire::KeeperRequest request,
                                                             Clock::time_point deadline) {
  const Semaphore::Permit turn = co_await TakeTurn(inspecting_, deadline);
  inspected_ = false;
  if (!stopping_) Send(request);
  const Result<> answered = co_await Await(inspected_, deadline, "look into");
  if (!answered) {
    // Its answer would be taken for the next one's.
    if (answered.error().code == Code::kTimedOut) failure_ = answered.error();
    changed_->Notify();
    co_return Failure(answered.error());
  }
  auto [answer, fds] = std::exchange(inspection_, {});
  if (answer.error) co_return Failure(*answer.error);
  co_return wire::Packet<wire::Gauges>{answer.gauges, std::move(fds)};
}

Task<Result<>> KeeperLink::Save(Clock::time_point deadline) {
  if (!stopping_) Send(wire::Save{});
  return Await(attached_, deadline, "save");
}

void KeeperLink::Rest() {
  if (!stopping_) Send(wire::Rest{});
}

void KeeperLink::Stop() {
  if (std::exchange(stopping_, true)) return;
  // No keeper was ever ordered.
  if (!socket_) stopped_ = true;
  Send(wire::Stop{});
  changed_->Notify();
}

}  // namespace bulkhead
