#include "control/simulated_daemon.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;
using enum WiringFault;

constexpr auto kStopTimeout = 2s;
constexpr Clock::time_point kNever = Clock::time_point::max();
constexpr std::array kEndings{Outcome::kSucceeded, Outcome::kSucceeded,   Outcome::kSucceeded,
                              Outcome::kFailed,    Outcome::kOutOfMemory, Outcome::kPrepareFailed,
                              Outcome::kLost,      Outcome::kError};

JobId IdOf(size_t job) { return {std::to_string(job)}; }
size_t NumberOf(const JobId& id) { return std::stoul(id.text); }

}  // namespace

void SimulatedDaemon::Later(Clock::duration delay, std::function<void()> event) {
  timeline_.After(delay, [this, life = crashes_, event = std::move(event)] {
    if (life == crashes_) event();
  });
}

void SimulatedDaemon::Write(std::function<void()> commit) {
  last_commit_ = std::max(last_commit_, timeline_.now() + dice_.UpTo(100ms));
  Later(last_commit_ - timeline_.now(), std::move(commit));
}

std::vector<JobId> SimulatedDaemon::Configure() {
  SimulatedSettings settings = world_.settings();
  if (fault_ == kIgnoresHeadroom) settings.capacity.headroom = {};
  for (auto& [tenant, quota] : settings.quotas) {
    if (fault_ == kIgnoresCaps) quota = {.guaranteed = quota.guaranteed};
    if (fault_ == kIgnoresGuarantees) quota.guaranteed = {};
  }
  return scheduler_->Reconfigure(settings.capacity, settings.quotas);
}

void SimulatedDaemon::Start() {
  scheduler_.emplace(Capacity{});
  Configure();
  holding_ = true;
  for (const auto& [job, record] : store_) Restore(job, record);
  for (const auto& [job, entry] : jobs_) Apply(job, Lifecycle::Restarted{});
  holding_ = false;
  AdmitWaiting();
}

void SimulatedDaemon::Restore(size_t job, const Record& record) {
  if (fault_ == kRestartForgetsQueue && record.state == JobState::kQueued) return;
  Lifecycle::Policy policy = world_.request(job).policy;
  if (fault_ == kRestartGrantsRetries) ++policy.retries;
  std::optional<Outcome> outcome;
  if (record.cancelled && fault_ != kRestartForgetsCancels) outcome = Outcome::kCancelled;
  jobs_.emplace(job, Job{Lifecycle(policy, record.state, record.generation, outcome),
                         record.created_at, true});
  if (record.state == JobState::kQueued || fault_ == kRestartForgetsReservations) return;
  scheduler_->Reserve(IdOf(job), world_.request(job).bid, timeline_.now());
  if (record.state == JobState::kQuarantined) scheduler_->MarkStuck(IdOf(job));
}

void SimulatedDaemon::Crash() {
  ++crashes_;
  scheduler_.reset();
  jobs_.clear();
  world_.DropEmptySandboxes();
}

void SimulatedDaemon::Submit(size_t job) {
  const JobRequest& request = world_.request(job);
  if (!scheduler_->CheckFits(request.bid)) return;
  const Job& entry =
      jobs_.emplace(job, Job{Lifecycle(request.policy), timeline_.now()}).first->second;
  Enqueue(job);
  AdmitWaiting();
  if (!entry.inserted) Persist(job);
  Write([=, this] { world_.Acknowledge(job); });
}

void SimulatedDaemon::Cancel(size_t job) {
  const JobState state = jobs_.at(job).lifecycle.state();
  ++coverage_.cancels[state];
  Apply(job, Lifecycle::Cancelled{});
  if (state != JobState::kFinished) Write([=, this] { world_.AcknowledgeCancel(job); });
}

void SimulatedDaemon::Release(size_t job) {
  ++coverage_.releases;
  world_.WriteOff(job);
  Apply(job, Lifecycle::Released{});
}

void SimulatedDaemon::Reload() {
  holding_ = true;
  for (const JobId& id : Configure()) Apply(NumberOf(id), Lifecycle::Dropped{Outcome::kError});
  holding_ = false;
  AdmitWaiting();
}

std::vector<size_t> SimulatedDaemon::JobsIn(JobState state) const {
  std::vector<size_t> found;
  for (const auto& [job, entry] : jobs_) {
    if (entry.lifecycle.state() == state) found.push_back(job);
  }
  return found;
}

// Some reports come a second time, much later, and perhaps to another daemon.
void SimulatedDaemon::Report(size_t job, uint32_t generation, const Lifecycle::Event& event) {
  if (dice_.OneIn(3)) {
    timeline_.After(dice_.UpTo(dice_.OneIn(2) ? 100ms : 10s),
                    [=, this] { Deliver(job, generation, event); });
  }
  Deliver(job, generation, event);
}

void SimulatedDaemon::Deliver(size_t job, uint32_t generation, Lifecycle::Event event) {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return;
  const uint32_t present = found->second.lifecycle.generation();
  if (generation < present) ++coverage_.stale_events;
  auto* ended = std::get_if<Lifecycle::Ended>(&event);
  if (ended != nullptr && fault_ == kIgnoresGenerations) ended->generation = present;
  Apply(job, event);
}

void SimulatedDaemon::Apply(size_t job, const Lifecycle::Event& event) {
  Job& entry = jobs_.at(job);
  const uint32_t generation = entry.lifecycle.generation();
  const std::vector<Action> actions = entry.lifecycle.Apply(event);
  if (actions.empty()) return;
  if (entry.lifecycle.generation() != generation) {
    ++coverage_.retries;
    entry.queued_at = timeline_.now();
  }
  for (const Action& action : actions) Perform(job, action);
  if (!std::holds_alternative<Lifecycle::Admitted>(event)) AdmitWaiting();
}

void SimulatedDaemon::Perform(size_t job, const Action& action) {
  const uint32_t generation = jobs_.at(job).lifecycle.generation();
  switch (action.kind) {
    case Action::kEnqueue:
      return Enqueue(job);
    case Action::kDequeue:
      return scheduler_->Remove(IdOf(job), timeline_.now());
    case Action::kExecute:
      return Execute(job, generation);
    case Action::kStop:
      return ConfirmStop(job, generation);
    case Action::kImport:
      return Import(job, generation);
    case Action::kRelease:
      if (fault_ == kKeepsReservations && world_.request(job).policy.retries == 0) return;
      return scheduler_->Remove(IdOf(job), timeline_.now());
    case Action::kPersist:
      return Persist(job);
    case Action::kFinish:
      return Finish(job, action);
  }
}

void SimulatedDaemon::AdmitWaiting() {
  if (holding_) return;
  while (const std::optional<JobId> next = scheduler_->AdmitNext(timeline_.now())) {
    Apply(NumberOf(*next), Lifecycle::Admitted{});
  }
}

void SimulatedDaemon::Enqueue(size_t job) {
  const JobRequest& request = world_.request(job);
  if (!scheduler_->Enqueue(IdOf(job), request.bid, timeline_.now())) {
    return Apply(job, Lifecycle::Dropped{Outcome::kError});
  }
  if (!request.queue_timeout) return;
  const Clock::time_point since = jobs_.at(job).queued_at;
  Later(since + *request.queue_timeout - timeline_.now(), [=, this] {
    const auto found = jobs_.find(job);
    if (found == jobs_.end() || found->second.queued_at != since) return;
    if (found->second.lifecycle.state() == JobState::kQueued) ++coverage_.queue_timeouts;
    Apply(job, Lifecycle::Dropped{Outcome::kTimedOut});
  });
}

void SimulatedDaemon::Persist(size_t job) {
  Job& entry = jobs_.at(job);
  entry.inserted = true;
  const Lifecycle& lifecycle = entry.lifecycle;
  Record record{lifecycle.state(), lifecycle.generation(),
                lifecycle.outcome() == Outcome::kCancelled, entry.queued_at};
  Write([=, this]() mutable {
    if (store_.contains(job)) record.created_at = store_.at(job).created_at;
    store_.insert_or_assign(job, record);
  });
}

void SimulatedDaemon::Execute(size_t job, uint32_t generation) {
  world_.CreateSandbox(job, generation);
  const auto run = [=, this] {
    if (!world_.StartCommand(job)) return;
    const Clock::duration longest = world_.request(job).bid.longest;
    const Clock::duration needs = dice_.UpTo(2s);
    const Outcome outcome =
        needs > longest ? Outcome::kTimedOut : kEndings[dice_.Between(0, kEndings.size() - 1)];
    // The command does not end with the daemon, so its report may reach the next one.
    timeline_.After(std::min(needs, longest), [=, this] {
      world_.EndCommand(job, generation, outcome);
      Report(job, generation, Lifecycle::Ended{generation, outcome});
    });
  };
  if (fault_ == kRunsBeforeSaving) return run();
  Write(run);
}

void SimulatedDaemon::ConfirmStop(size_t job, uint32_t generation) {
  const Clock::time_point now = timeline_.now();
  const Clock::time_point dies_at =
      world_.Kill(job, dice_.OneIn(60) ? kNever : now + dice_.UpTo(dice_.OneIn(20) ? 10s : 200ms));
  const auto confirm = [=, this] { Report(job, generation, Lifecycle::StopConfirmed{generation}); };
  if (dies_at != kNever) Later(dies_at - now, confirm);
  if (dies_at <= now + kStopTimeout) return;
  Later(kStopTimeout, [=, this] {
    if (fault_ == kTakesOverdueForStopped) return confirm();
    scheduler_->MarkStuck(IdOf(job));
    Report(job, generation, Lifecycle::StopOverdue{generation});
  });
}

void SimulatedDaemon::Import(size_t job, uint32_t generation) {
  Later(dice_.UpTo(200ms), [=, this] {
    std::optional<Outcome> failure;
    if (dice_.OneIn(20)) failure = Outcome::kOutputLimit;
    if (!failure) jobs_.at(job).imported = generation;
    Report(job, generation, Lifecycle::Imported{generation, failure});
  });
}

void SimulatedDaemon::Finish(size_t job, const Action& action) {
  std::optional<uint32_t> published;
  if (action.publish) published = jobs_.at(job).imported.value_or(0);
  Write([=, this] {
    store_.erase(job);
    jobs_.erase(job);
    ++coverage_.outcomes[action.outcome];
    if (published) ++coverage_.publications;
    world_.Finish(job, action.outcome, published);
  });
}

}  // namespace bulkhead
