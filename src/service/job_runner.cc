#include "service/job_runner.h"

#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "service/execution.h"
#include "service/job_journal.h"
#include "store/layout.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxUnfinishedJobs = 10'000;
constexpr size_t kMaxUnfinishedRequestBytes = 64 * kMiB;
// Lets the client have its answer before teardown competes for the CPUs.
constexpr auto kTeardownDelay = 2ms;
constexpr auto kSaveRetryPause = 1s;

Resources DemandOf(const Job& job) {
  const Limits& limits = job.spec.limits;
  return {limits.millicpus, limits.memory + job.overhead, limits.disk};
}

JobResult FinalResult(Job& job, const Action& finish) {
  JobResult result = job.result;
  result.state = JobState::kFinished;
  result.outcome = finish.outcome;
  result.finished_at = UnixMilliseconds();
  result.timings.total = Milliseconds(Clock::now() - job.accepted_at);
  if (const LogCollector* collector = job.log->collector()) result.logs = collector->totals();
  if (finish.outcome == Outcome::kCancelled) {
    result.ended = {};
    if (result.error && result.error->code != Code::kCancelled) result.error.reset();
  }
  if (finish.publish && job.imported) {
    result.artifacts = std::move(job.imported->output.artifacts);
    result.rejected = std::move(job.imported->output.rejected);
  }
  result.partial = finish.partial;
  return result;
}

}  // namespace

Result<> JobRunner::CheckOpen() const {
  if (closing_) return Fail(Code::kUnavailable, "the daemon is shutting down");
  return {};
}

Result<> JobRunner::CheckRoom(const Job& job) const {
  RETURN_IF_ERROR(CheckOpen());
  RETURN_IF_ERROR(admission_.CheckFits(DemandOf(job)));
  if (jobs_.size() >= kMaxUnfinishedJobs ||
      request_bytes_ + job.request_bytes > kMaxUnfinishedRequestBytes) {
    return Fail(Code::kBusy, "the queue is full with {} unfinished jobs", jobs_.size());
  }
  return site_.storage.CheckSpace();
}

void JobRunner::Add(const std::shared_ptr<Job>& job) {
  CHECK(jobs_.emplace(job->result.id, job).second);
  request_bytes_ += job->request_bytes;
}

void JobRunner::Accept(const std::shared_ptr<Job>& job) {
  Add(job);
  BeginGeneration(*job);
  Enqueue(job);
  // A job that starts at once is stored once, as running.
  AdmitWaiting();
  if (!job->inserted) SaveProgress(site_.store, job);
}

Result<> JobRunner::Resume(const std::vector<std::shared_ptr<Job>>& jobs) {
  ASSIGN_OR_RETURN(const std::vector<std::string> leftovers, jail_.ListLeftovers());
  for (const std::string& instance : leftovers) {
    unswept_.insert(instance);
    Spawn(site_.workers.loop(), Sweep(instance));
  }
  // Every reservation stands again before any queued job is considered.
  for (const std::shared_ptr<Job>& job : jobs) {
    Add(job);
    if (job->result.state == JobState::kQueued) {
      BeginGeneration(*job);
    } else {
      admission_.Reserve(job->result.id, DemandOf(*job));
      job->result.error = {Code::kUnavailable, "the daemon died while the job ran"};
    }
  }
  for (const std::shared_ptr<Job>& job : jobs) {
    if (job->attached && job->result.state == JobState::kQueued) {
      job->result.error = {Code::kCancelled, "the job's client went with the daemon"};
      Cancel(job);
    }
    Apply(job, Lifecycle::Restarted{});
  }
  return {};
}

Task<> JobRunner::Sweep(std::string instance) {
  co_await jail_.Sweep(instance);
  unswept_.erase(instance);
  changed_.Notify();
}

void JobRunner::Cancel(const std::shared_ptr<Job>& job) {
  if (job->execution) job->execution->Cancel();
  Apply(job, Lifecycle::Cancelled{});
}

Task<> JobRunner::Close() {
  closing_ = true;
  for (const auto& [id, job] : jobs_) {
    const JobState state = job->lifecycle.state();
    // Nobody would be there to see an attached job run after the restart.
    if (state != JobState::kRunning && (state != JobState::kQueued || !job->attached)) continue;
    job->result.error = {Code::kCancelled, "the job was cancelled because the daemon shut down"};
    Cancel(job);
  }
  co_await changed_.Until([&] {
    return std::ranges::all_of(jobs_, [](const auto& entry) {
      return entry.second->settled() || entry.second->lifecycle.state() == JobState::kQueued;
    });
  });
  for (const auto& [id, job] : jobs_) {
    job->abandoned = true;
    Announce(*job);
  }
}

JobCounts JobRunner::Count() const {
  JobCounts counts;
  for (const auto& [id, job] : jobs_) {
    const JobState state = job->result.state;
    counts.queued += state == JobState::kQueued ? 1 : 0;
    counts.running += state == JobState::kRunning || state == JobState::kStopping ? 1 : 0;
    counts.quarantined += state == JobState::kQuarantined ? 1 : 0;
  }
  return counts;
}

void JobRunner::Apply(const std::shared_ptr<Job>& job, const Lifecycle::Event& event) {
  const std::vector<Action> actions = job->lifecycle.Apply(event);
  if (actions.empty()) return;
  if (job->lifecycle.generation() != job->result.generation) BeginGeneration(*job);
  // Clients see "finished" only once the result is durable.
  if (job->lifecycle.state() != JobState::kFinished) job->result.state = job->lifecycle.state();
  for (const Action& action : actions) Perform(job, action);
  Announce(*job);
  if (!std::holds_alternative<Lifecycle::Admitted>(event)) AdmitWaiting();
}

void JobRunner::Announce(Job& job) {
  job.changed.Notify();
  changed_.Notify();
  if ((job.settled() || job.abandoned) && job.stdin_route.on_settled) job.stdin_route.on_settled();
}

void JobRunner::Perform(const std::shared_ptr<Job>& job, const Action& action) {
  const Executor& loop = site_.workers.loop();
  switch (action.kind) {
    case Action::kEnqueue:
      return Enqueue(job);
    case Action::kDequeue:
      return admission_.Remove(job->result.id);
    case Action::kExecute:
      job->result.timings.queue = Milliseconds(Clock::now() - job->queued_at);
      job->execution = std::make_shared<Execution>(site_, layers_, runtimes_, *job);
      return Spawn(loop, Execute(job));
    case Action::kStop:
      return Spawn(loop, ConfirmStop(job));
    case Action::kImport:
      return Spawn(loop, Import(job));
    case Action::kRelease:
      return admission_.Release(job->result.id);
    case Action::kPersist:
      return SaveProgress(site_.store, job);
    case Action::kFinish:
      return site_.workers.Start(Finish(job, action));
  }
}

void JobRunner::BeginGeneration(Job& job) {
  JobResult& result = job.result;
  if (job.log) job.queued_at = Clock::now();
  result = {.id = result.id,
            .tenant = result.tenant,
            .generation = job.lifecycle.generation(),
            .command = std::move(result.command),
            .input = std::move(result.input),
            .labels = std::move(result.labels),
            .created_at = result.created_at,
            .record = std::move(result.record)};
  job.execution.reset();
  job.run_name = jail_.run_name();
  job.log = JobLog::Create(site_.storage.state(), JobPath(result.tenant, result.id),
                           result.generation, job.spec.limits.max_log);
}

void JobRunner::Enqueue(const std::shared_ptr<Job>& job) {
  const Result<> queued = admission_.Enqueue(job->result.id, DemandOf(*job));
  if (queued) return;
  // It takes its turn, to fail.
  job->obstacle = queued.error();
  CHECK(admission_.Enqueue(job->result.id, {}));
}

void JobRunner::AdmitWaiting() {
  if (closing_) return;
  while (const std::optional<JobId> next = admission_.AdmitNext()) {
    Apply(jobs_.at(*next), Lifecycle::Admitted{});
  }
}

Task<> JobRunner::Execute(std::shared_ptr<Job> job) {
  const uint32_t generation = job->result.generation;
  const std::shared_ptr<Execution> execution = job->execution;
  Verdict verdict = co_await execution->Run();
  if (verdict.error) job->result.error = std::move(verdict.error);
  Apply(job, Lifecycle::Ended{generation, verdict.outcome});
}

Task<> JobRunner::ConfirmStop(std::shared_ptr<Job> job) {
  const uint32_t generation = job->result.generation;
  const auto swept = [&] {
    const auto next = unswept_.lower_bound(job->run_name);
    return next == unswept_.end() || !next->starts_with(job->run_name);
  };
  const std::shared_ptr<Execution> execution = job->execution;
  const bool stopped =
      execution ? co_await execution->AwaitStop()
                : co_await changed_.Until(swept, Clock::now() + site_.config.stop_timeout);
  if (!stopped) {
    LogError("job {} is quarantined: its processes have not ended", job->result.id.text);
    Apply(job, Lifecycle::StopOverdue{generation});
    if (execution) co_await execution->AwaitOverdueStop();
    if (!execution) co_await changed_.Until(swept);
  }
  Apply(job, Lifecycle::StopConfirmed{generation});
}

Task<> JobRunner::Import(std::shared_ptr<Job> job) {
  const Clock::time_point since = Clock::now();
  const std::optional<Verdict> failure = co_await job->execution->Import();
  job->result.timings.import = Milliseconds(Clock::now() - since);
  if (failure) job->result.error = failure->error;
  Apply(job, Lifecycle::Imported{job->result.generation,
                                 failure ? std::optional(failure->outcome) : std::nullopt});
}

Task<> JobRunner::Finish(std::shared_ptr<Job> job, Action action) {
  // A job that never ran has an open log, with nothing in it.
  if (LogCollector* collector = job->log->collector()) std::ignore = collector->Close();
  JobResult result = FinalResult(*job, action);
  if (!action.publish) job->imported.reset();

  if (Result<std::string> text = co_await SaveResult(site_.store, result)) {
    if (job->imported && job->imported->blobs) job->imported->blobs->Keep();
    job->final_text = std::move(*text);
    job->result.state = JobState::kFinished;
  } else {
    job->imported.reset();
    co_await SaveFailure(*job, std::move(result), text.error());
  }
  job->imported.reset();
  job->input.reset();
  jobs_.erase(job->result.id);
  request_bytes_ -= job->request_bytes;
  Announce(*job);

  co_await Sleep(kTeardownDelay);
  job->execution.reset();
  job->rootfs.reset();
  if (const Fd& log = job->log->file()) {
    LogIfError(co_await site_.workers.Run(
        [&] { return Checked(fdatasync(log.get()), "cannot sync a log"); }));
  }
}

// Clients are told at once that nothing was published. The store hears it when it can.
Task<> JobRunner::SaveFailure(Job& job, JobResult result, Error cause) {
  result.outcome = Outcome::kError;
  result.error = Within("cannot store the result", std::move(cause)).error();
  result.artifacts.clear();
  result.partial = false;
  job.final_text = JsonText(ToJson(result));
  job.result.state = JobState::kFinished;
  job.execution.reset();
  Announce(job);
  const bool has_record = job.acceptance && *job.acceptance;
  while (has_record && !co_await SaveResult(site_.store, result) && !closing_) {
    co_await Sleep(kSaveRetryPause);
  }
}

}  // namespace bulkhead
