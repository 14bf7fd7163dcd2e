#include "control/simulated_world.h"

namespace bulkhead {

void SimulatedWorld::Configure(SimulatedSettings settings) {
  settings_ = std::move(settings);
  gauges_ = ReadGauges();
}

size_t SimulatedWorld::Ask(const JobRequest& request) {
  jobs_.push_back({request});
  return jobs_.size() - 1;
}

void SimulatedWorld::Finish(size_t job, Outcome outcome, std::optional<uint32_t> published) {
  Job& truth = jobs_[job];
  Require(!std::exchange(truth.finished, true), job, "finished twice");
  Require(!truth.cancelled || outcome == Outcome::kCancelled, job, "outlived its cancel");
  if (published) {
    Require(outcome != Outcome::kCancelled && outcome != Outcome::kLost, job,
            "published although it was cancelled or lost");
    Require(truth.sandbox && truth.sandbox->generation == *published &&
                truth.sandbox->ended_as == outcome,
            job, "published a stale result");
  }
  Require(!IsAlive(job) || (!published && !live_.contains(job)), job,
          "finished while its sandbox was alive");
}

void SimulatedWorld::CreateSandbox(size_t job, uint32_t generation) {
  Require(!IsAlive(job), job, "has two sandboxes at once");
  jobs_[job].sandbox = Sandbox{generation};
  live_.insert(job);
}

bool SimulatedWorld::StartCommand(size_t job) {
  Job& truth = jobs_[job];
  if (truth.sandbox->dies_at) return false;
  truth.sandbox->has_command = true;
  Require(!truth.cancelled && !truth.finished, job, "outlived its cancel or its end");
  Require(truth.runs++ <= truth.request.policy.retries, job,
          "ran more often than its retries allow");
  return true;
}

void SimulatedWorld::EndCommand(size_t job, uint32_t generation, Outcome outcome) {
  Sandbox& sandbox = *jobs_[job].sandbox;
  if (sandbox.generation == generation) sandbox.ended_as = outcome;
}

Clock::time_point SimulatedWorld::Kill(size_t job, Clock::time_point dies_at) {
  Sandbox& sandbox = *jobs_[job].sandbox;
  if (!sandbox.dies_at) sandbox.dies_at = dies_at;
  return *sandbox.dies_at;
}

void SimulatedWorld::DropEmptySandboxes() {
  for (Job& job : jobs_) {
    if (job.sandbox && !job.sandbox->has_command) job.sandbox->dies_at = timeline_.now();
  }
}

bool SimulatedWorld::IsAlive(size_t job) const {
  const std::optional<Sandbox>& sandbox = jobs_[job].sandbox;
  return sandbox && (!sandbox->dies_at || *sandbox->dies_at > timeline_.now());
}

std::vector<SimulatedWorld::Gauge> SimulatedWorld::ReadGauges() {
  std::erase_if(live_, [&](size_t job) { return !IsAlive(job); });
  std::vector<Gauge> gauges;
  gauges.reserve(gauges_.size());
  const auto add = [&](std::string_view name, const Resources& level, const Resources& limit) {
    gauges.push_back({name, level.millicpus, limit.millicpus});
    gauges.push_back({name, level.memory, limit.memory});
    gauges.push_back({name, level.disk, limit.disk});
  };
  Resources used;
  Resources promised;
  Resources promised_to_batch;
  for (const auto& [tenant, quota] : settings_.quotas) {
    uint64_t running = 0;
    Resources own;
    Resources own_batch;
    for (const size_t job : live_) {
      const Bid& bid = request(job).bid;
      if (bid.tenant != tenant) continue;
      ++running;
      own = own + bid.demand;
      if (bid.queue == Queue::kBatch) own_batch = own_batch + bid.demand;
    }
    gauges.push_back({"a tenant's max_running", running, quota.max_running});
    add("a tenant's max_cpus or max_memory", own, quota.most);
    used = used + own;
    promised = promised + Max(own, quota.guaranteed);
    promised_to_batch = promised_to_batch + Max(own_batch, quota.guaranteed);
  }
  const auto& [total, headroom] = settings_.capacity;
  add("the capacity", used, total);
  add("what reservations leave", promised, total);
  add("what the headroom leaves to batch", promised_to_batch, total - headroom);
  return gauges;
}

// New settings stop no job, so a level may be past its limit. It must never rise there.
void SimulatedWorld::CheckLimits() {
  std::vector<Gauge> gauges = ReadGauges();
  for (size_t i = 0; i < gauges.size() && verdict_; ++i) {
    const auto& [name, level, limit] = gauges[i];
    if (level <= std::max(limit, gauges_[i].level)) continue;
    verdict_ = Fail(Code::kInternal, "{} is oversold: {} of {}", name, level, limit);
  }
  gauges_ = std::move(gauges);
}

void SimulatedWorld::CheckAtRest(const Resources& still_reserved) {
  if (verdict_ && still_reserved != Resources{}) {
    verdict_ = Fail(Code::kInternal, "a reservation was never given back");
  }
  for (size_t job = 0; job < jobs_.size(); ++job) {
    Require(jobs_[job].finished || !jobs_[job].acknowledged, job, "never ended");
    Require(!live_.contains(job), job, "left its sandbox behind");
  }
}

void SimulatedWorld::Require(bool kept, size_t job, std::string_view otherwise) {
  if (!kept && verdict_) verdict_ = Fail(Code::kInternal, "job {} {}", job, otherwise);
}

}  // namespace bulkhead
