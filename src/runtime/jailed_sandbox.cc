#include "runtime/jailed_sandbox.h"

#include <boost/asio/this_coro.hpp>

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

// For each of the keeper's own tasks, which may have to format a disk on a busy host.
constexpr auto kKeeperTimeout = 60s;
constexpr auto kGreetingTimeout = 10s;

}  // namespace

std::shared_ptr<Sandbox> JailedSandbox::Start(const Executor& loop, JailClient& jail,
                                              JailClient::Work work) {
  const auto sandbox = std::make_shared<JailedSandbox>();
  if (const Result<> ordered = jail.Order(std::move(work), *sandbox->keeper_)) {
    Spawn(loop, Boot(sandbox));
  } else {
    sandbox->start_failure_ = ordered.error();
  }
  return sandbox;
}

JailedSandbox::~JailedSandbox() {
  // The keeper's mounts must be the last, so that the slow unmount falls to it.
  remains_.reset();
  guest_->Close();
  keeper_->Close();
}

Task<> JailedSandbox::Boot(std::shared_ptr<JailedSandbox> self) {
  if (const Result<> greeted = co_await self->AwaitGreeting(); !greeted) {
    self->start_failure_ = greeted.error();
    self->changed_->Notify();
  }
}

Task<Result<>> JailedSandbox::AwaitGreeting() {
  CO_ASSIGN_OR_RETURN(Fd stream, co_await keeper_->AwaitStart(Clock::now() + kKeeperTimeout));
  CO_RETURN_IF_ERROR(guest_->Open(co_await asio::this_coro::executor, std::move(stream)));
  if (!co_await changed_->Until([&] { return guest_->greeted() || guest_->closed(); },
                                Clock::now() + kGreetingTimeout)) {
    co_return Fail(Code::kTimedOut, "the sandbox's agent did not answer within {} seconds",
                   kGreetingTimeout.count());
  }
  co_return Result<>();
}

std::optional<Error> JailedSandbox::failure() const {
  if (start_failure_) return start_failure_;
  return keeper_->failure() ? keeper_->failure() : guest_->failure();
}

Task<Result<>> JailedSandbox::Attach(wire::Attach job) {
  return keeper_->Attach(std::move(job), Clock::now() + kKeeperTimeout);
}

Task<Result<>> JailedSandbox::Measure() { return keeper_->Measure(Clock::now() + kKeeperTimeout); }

void JailedSandbox::Stop() {
  keeper_->Stop();
  guest_->Close();
}

Result<const Remains*> JailedSandbox::remains() {
  CHECK(stopped());
  if (remains_) return &*remains_;
  std::vector<Fd> folders = keeper_->TakeRemains();
  if (folders.size() != 3) {
    return Failure(
        keeper_->failure().value_or(Error{Code::kInternal, "the sandbox left no files"}));
  }
  return &remains_.emplace(Dir(std::move(folders[0])), Dir(std::move(folders[1])),
                           Dir(std::move(folders[2])));
}

}  // namespace bulkhead
