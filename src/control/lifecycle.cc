#include "control/lifecycle.h"

#include <utility>

namespace bulkhead {
namespace {

bool WasCutShort(Outcome outcome) {
  return outcome == Outcome::kTimedOut || outcome == Outcome::kOutOfMemory;
}

}  // namespace

Lifecycle::Lifecycle(Policy policy, JobState state, uint32_t generation,
                     std::optional<Outcome> outcome)
    : policy_(policy), state_(state), generation_(generation), awaits_restart_(true) {
  if (state == JobState::kFinished) {
    outcome_ = outcome;
  } else if (state != JobState::kQueued) {
    // Any other outcome would promise output that went with the old daemon.
    outcome_ = outcome == Outcome::kCancelled ? Outcome::kCancelled : Outcome::kLost;
    if (state == JobState::kRunning) state_ = JobState::kStopping;
  }
}

std::vector<Action> Lifecycle::Apply(const Event& event) {
  if (state_ == JobState::kFinished) return {};
  if (awaits_restart_ && !std::holds_alternative<Restarted>(event) &&
      !std::holds_alternative<Cancelled>(event)) {
    return {};
  }
  return std::visit(
      [this](const auto& happened) -> Actions {
        if constexpr (requires { happened.generation; }) {
          if (happened.generation != generation_) return {};
        }
        return On(happened);
      },
      event);
}

Lifecycle::Actions Lifecycle::On(const Admitted& /*event*/) {
  if (state_ != JobState::kQueued) return {};
  state_ = JobState::kRunning;
  return {{Action::kPersist}, {Action::kExecute}};
}

Lifecycle::Actions Lifecycle::On(const Ended& event) {
  if (state_ != JobState::kRunning) return {};
  if (event.outcome == Outcome::kCancelled) return On(Cancelled{});
  state_ = JobState::kStopping;
  outcome_ = event.outcome;
  return {{Action::kStop}};
}

Lifecycle::Actions Lifecycle::On(const Cancelled& /*event*/) {
  if (outcome_ == Outcome::kCancelled) return {};
  outcome_ = Outcome::kCancelled;
  if (state_ == JobState::kQueued) return {{Action::kDequeue}, Finish(false)};
  if (state_ != JobState::kRunning) return {{Action::kPersist}};
  state_ = JobState::kStopping;
  return {{Action::kStop}, {Action::kPersist}};
}

Lifecycle::Actions Lifecycle::On(const StopConfirmed& /*event*/) {
  if (!AwaitsStop()) return {};
  if (WantsImport()) {
    state_ = JobState::kStopping;
    importing_ = true;
    return {{Action::kImport}};
  }
  if (outcome_ == Outcome::kLost && generation_ <= policy_.retries) {
    state_ = JobState::kQueued;
    outcome_.reset();
    ++generation_;
    return {{Action::kRelease}, {Action::kPersist}, {Action::kEnqueue}};
  }
  return {{Action::kRelease}, Finish(false)};
}

Lifecycle::Actions Lifecycle::On(const StopOverdue& /*event*/) {
  if (!AwaitsStop() || state_ == JobState::kQuarantined) return {};
  state_ = JobState::kQuarantined;
  return {{Action::kPersist}};
}

Lifecycle::Actions Lifecycle::On(const Imported& event) {
  if (!importing_) return {};
  const bool cancelled = outcome_ == Outcome::kCancelled;
  if (event.failure && !cancelled) outcome_ = event.failure;
  // The reservation covers the sandbox's disk, which the import needed until now.
  return {{Action::kRelease}, Finish(!cancelled && !event.failure)};
}

Lifecycle::Actions Lifecycle::On(const Restarted& /*event*/) {
  if (!std::exchange(awaits_restart_, false)) return {};
  return {{state_ == JobState::kQueued ? Action::kEnqueue : Action::kStop}};
}

Lifecycle::Actions Lifecycle::On(const Dropped& event) {
  if (state_ != JobState::kQueued) return {};
  outcome_ = event.outcome;
  return {{Action::kDequeue}, Finish(false)};
}

Lifecycle::Actions Lifecycle::On(const Released& /*event*/) {
  if (state_ != JobState::kQuarantined) return {};
  if (outcome_ != Outcome::kCancelled) outcome_ = Outcome::kLost;
  return {{Action::kRelease}, Finish(false)};
}

bool Lifecycle::AwaitsStop() const {
  return state_ == JobState::kQuarantined || (state_ == JobState::kStopping && !importing_);
}

bool Lifecycle::WantsImport() const {
  return outcome_ == Outcome::kSucceeded || outcome_ == Outcome::kFailed ||
         (policy_.publish_always && WasCutShort(*outcome_));
}

Action Lifecycle::Finish(bool publish) {
  state_ = JobState::kFinished;
  return {.kind = Action::kFinish,
          .outcome = *outcome_,
          .publish = publish,
          .partial = publish && WasCutShort(*outcome_)};
}

}  // namespace bulkhead
