// What is really so in a simulation: the sandboxes that are alive, and what clients were told. It
// judges from that alone, and shares no accounting with the Ledger.
#pragma once

#include <deque>
#include <set>

#include "control/lifecycle.h"
#include "control/scheduler.h"
#include "control/timeline.h"

namespace bulkhead {

struct SimulatedSettings {
  Capacity capacity;
  std::map<TenantId, Quota> quotas;
};

struct JobRequest {
  Bid bid;
  Lifecycle::Policy policy;
  std::optional<Clock::duration> queue_timeout;
};

// Jobs go by the number that Ask gave them.
class SimulatedWorld {
 public:
  explicit SimulatedWorld(const Timeline& timeline) : timeline_(timeline) {}

  void Configure(SimulatedSettings settings);
  const SimulatedSettings& settings() const { return settings_; }

  // Between the clients and the daemon.
  size_t Ask(const JobRequest& request);
  const JobRequest& request(size_t job) const { return jobs_[job].request; }
  void Acknowledge(size_t job) { jobs_[job].acknowledged = true; }
  // The client was told that its cancel came in time.
  void AcknowledgeCancel(size_t job) { jobs_[job].cancelled = true; }
  // `published` is the generation whose output the result holds.
  void Finish(size_t job, Outcome outcome, std::optional<uint32_t> published);

  // On the host.
  void CreateSandbox(size_t job, uint32_t generation);
  // False if the sandbox is being killed.
  bool StartCommand(size_t job);
  void EndCommand(size_t job, uint32_t generation, Outcome outcome);
  // Gives the moment of its death, which only the first call decides.
  Clock::time_point Kill(size_t job, Clock::time_point dies_at);
  // The operator answers for the sandbox from now on.
  void WriteOff(size_t job) { live_.erase(job); }
  // As when the daemon dies: a sandbox that has no command yet goes with it.
  void DropEmptySandboxes();

  void CheckLimits();
  // For when nothing more will happen.
  void CheckAtRest(const Resources& still_reserved);
  // The first promise that was broken.
  const Result<>& verdict() const { return verdict_; }

 private:
  struct Sandbox {
    uint32_t generation = 0;
    bool has_command = false;
    std::optional<Outcome> ended_as;
    std::optional<Clock::time_point> dies_at;
  };

  struct Job {
    JobRequest request;
    std::optional<Sandbox> sandbox;  // The latest.
    uint32_t runs = 0;
    bool acknowledged = false;
    bool cancelled = false;
    bool finished = false;
  };

  struct Gauge {
    std::string_view name;
    uint64_t level;
    uint64_t limit;
  };

  bool IsAlive(size_t job) const;
  std::vector<Gauge> ReadGauges();
  void Require(bool kept, size_t job, std::string_view otherwise);

  const Timeline& timeline_;
  SimulatedSettings settings_;
  std::deque<Job> jobs_;
  std::set<size_t> live_;
  std::vector<Gauge> gauges_;  // As they were after the last step.
  Result<> verdict_;
};

}  // namespace bulkhead
