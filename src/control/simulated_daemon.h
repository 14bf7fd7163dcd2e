// The Scheduler and the Lifecycle, wired as service/job_runner.h wires them, to a simulated store
// and host. A change to the one wiring belongs in the other too.
#pragma once

#include "control/simulated_world.h"
#include "control/simulation.h"

namespace bulkhead {

class SimulatedDaemon {
 public:
  SimulatedDaemon(Timeline& timeline, Dice& dice, SimulatedWorld& world, Coverage& coverage,
                  WiringFault fault)
      : timeline_(timeline), dice_(dice), world_(world), coverage_(coverage), fault_(fault) {}

  // Takes up whatever the store holds.
  void Start();
  // Loses all but the writes that the store has committed.
  void Crash();
  bool is_up() const { return scheduler_.has_value(); }

  // These need it to be up.
  void Submit(size_t job);
  void Cancel(size_t job);
  void Release(size_t job);
  void Reload();
  Resources reserved() const { return scheduler_->reserved(); }

  // A job is among the finished ones until its result is stored.
  std::vector<size_t> JobsIn(JobState state) const;
  size_t job_count() const { return jobs_.size(); }

 private:
  struct Job {
    Lifecycle lifecycle;
    Clock::time_point queued_at;
    bool inserted = false;
    std::optional<uint32_t> imported;  // The generation whose output is in staging.
  };

  struct Record {
    JobState state;
    uint32_t generation;
    bool cancelled;
    Clock::time_point created_at;
  };

  // Neither happens if the daemon dies first. Writes are committed in order.
  void Later(Clock::duration delay, std::function<void()> event);
  void Write(std::function<void()> commit);

  std::vector<JobId> Configure();
  void Restore(size_t job, const Record& record);
  void Report(size_t job, uint32_t generation, const Lifecycle::Event& event);
  void Deliver(size_t job, uint32_t generation, Lifecycle::Event event);
  void Apply(size_t job, const Lifecycle::Event& event);
  void Perform(size_t job, const Action& action);
  void AdmitWaiting();
  void Enqueue(size_t job);
  void Persist(size_t job);
  void Execute(size_t job, uint32_t generation);
  void ConfirmStop(size_t job, uint32_t generation);
  void Import(size_t job, uint32_t generation);
  void Finish(size_t job, const Action& action);

  Timeline& timeline_;
  Dice& dice_;
  SimulatedWorld& world_;
  Coverage& coverage_;
  WiringFault fault_;

  std::map<size_t, Record> store_;  // The unfinished jobs.
  uint64_t crashes_ = 0;

  std::optional<Scheduler> scheduler_;
  std::map<size_t, Job> jobs_;
  Clock::time_point last_commit_;
  bool holding_ = false;
};

}  // namespace bulkhead
