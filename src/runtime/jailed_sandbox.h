#pragma once

#include <memory>

#include "runtime/jail_client.h"
#include "runtime/sandbox.h"

namespace bulkhead {

// A sandbox that a keeper of bulkhead-jail builds and looks after.
class JailedSandbox final : public Sandbox {
 public:
  static std::shared_ptr<Sandbox> Start(const Executor& loop, JailClient& jail,
                                        JailClient::Work work);
  JailedSandbox() = default;
  JailedSandbox(const JailedSandbox&) = delete;
  JailedSandbox& operator=(const JailedSandbox&) = delete;
  ~JailedSandbox() override;

  Signal& changed() override { return *changed_; }
  bool ready() const override { return guest_->greeted(); }
  std::optional<Error> failure() const override;
  bool stopped() const override { return keeper_->stopped(); }
  const wire::Meter& meter() const override { return keeper_->meter(); }

  Task<Result<>> Attach(wire::Attach job) override;
  const std::shared_ptr<GuestLink>& guest() const override { return guest_; }
  Task<Result<>> Measure() override;

  void Stop() override;
  Result<const Remains*> remains() override;

 private:
  static Task<> Boot(std::shared_ptr<JailedSandbox> self);
  Task<Result<>> AwaitGreeting();

  std::shared_ptr<Signal> changed_ = std::make_shared<Signal>();
  std::shared_ptr<KeeperLink> keeper_ = std::make_shared<KeeperLink>(changed_);
  std::shared_ptr<GuestLink> guest_ = std::make_shared<GuestLink>(changed_);
  std::optional<Error> start_failure_;
  std::optional<Remains> remains_;
};

}  // namespace bulkhead
