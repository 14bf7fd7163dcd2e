// One job's state machine. It decides; the service carries the decisions out.
//
//   queued -> running -> stopping -> (import) -> finished
//     ^                   |    |        ^
//     +----- retry -------+    +-> quarantined
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "model/job_state.h"

namespace bulkhead {

struct Action {
  enum Kind : uint8_t {
    kEnqueue,  // Wait for capacity.
    kDequeue,  // Stop waiting.
    kExecute,  // Run the present generation, then report Ended.
    kStop,     // Fence and kill, and keep trying until StopConfirmed can be reported.
    kImport,   // Take the output into staging, then report Imported, even after a cancel.
    kRelease,  // Give the reservation back.
    kPersist,  // Store state(), generation() and outcome(), which must survive a crash.
    kFinish,   // Store and announce the final result.
  };

  Kind kind;
  // The rest is for kFinish only.
  Outcome outcome = Outcome::kError;
  bool publish = false;  // False: discard whatever was imported.
  bool partial = false;  // Published although the command did not run to its end.

  bool operator==(const Action&) const = default;
};

// Only Released frees or finishes a job whose stop is not confirmed. An event of another
// generation, a duplicate and a late event change nothing and return no actions.
class Lifecycle {
 public:
  struct Policy {
    uint32_t retries = 0;
    bool publish_always = false;
  };

  // Capacity is reserved for the job.
  struct Admitted {};
  // The execution is over, for any reason. Its sandboxes may still be alive.
  struct Ended {
    uint32_t generation;
    Outcome outcome;
  };
  // Wins over every other outcome until kFinish. Unless the job was queued it brings a kPersist,
  // so that a crash cannot turn a cancelled job into a retry.
  struct Cancelled {};
  // No sandbox of the generation is alive, and none can still start.
  struct StopConfirmed {
    uint32_t generation;
  };
  struct StopOverdue {
    uint32_t generation;
  };
  struct Imported {
    uint32_t generation;
    std::optional<Outcome> failure;  // kOutputLimit or kError: replaces the job's outcome.
  };
  // A new daemon takes up a stored job. Unless the job is queued or finished, the caller first
  // restores its reservation. It will be lost, and so perhaps retried, or cancelled.
  struct Restarted {};
  // A queued job is given up: it has waited too long, or can no longer be allowed to run.
  struct Dropped {
    Outcome outcome;
  };
  // The operator gives up on a quarantined job's stop. It is neither published nor run again.
  struct Released {};
  using Event = std::variant<Admitted, Ended, Cancelled, StopConfirmed, StopOverdue, Imported,
                             Restarted, Dropped, Released>;

  // A job just accepted, which the caller has stored and enqueued.
  explicit Lifecycle(Policy policy) : policy_(policy) {}
  // A job as it was stored. It heeds nothing but Cancelled until it has had Restarted.
  Lifecycle(Policy policy, JobState state, uint32_t generation, std::optional<Outcome> outcome);

  // The actions are to be carried out in order.
  [[nodiscard]] std::vector<Action> Apply(const Event& event);

  // kStopping lasts through the import.
  JobState state() const { return state_; }
  uint32_t generation() const { return generation_; }
  // Set from the stop on, but final only once the job is finished.
  std::optional<Outcome> outcome() const { return outcome_; }

 private:
  using Actions = std::vector<Action>;

  Actions On(const Admitted& event);
  Actions On(const Ended& event);
  Actions On(const Cancelled& event);
  Actions On(const StopConfirmed& event);
  Actions On(const StopOverdue& event);
  Actions On(const Imported& event);
  Actions On(const Restarted& event);
  Actions On(const Dropped& event);
  Actions On(const Released& event);

  bool AwaitsStop() const;
  bool WantsImport() const;
  Action Finish(bool publish);

  Policy policy_;
  JobState state_ = JobState::kQueued;
  uint32_t generation_ = 1;
  std::optional<Outcome> outcome_;
  bool importing_ = false;
  bool awaits_restart_ = false;
};

}  // namespace bulkhead
