// Who holds how much of the capacity, and whether one more job would fit.
#pragma once

#include <cstdint>

#include "base/result.h"
#include "control/resources.h"
#include "model/job_state.h"

namespace bulkhead {

// One tenant's part of a ledger.
struct Holding {
  Quota quota;
  uint64_t running = 0;  // What holds no CPU is paused, and does not count.
  Resources used;
  Resources used_by_batch;
};

enum class Obstacle : uint8_t {
  kNone,
  // The tenant's own jobs are in the way.
  kMaxRunning,
  kMaxCpus,
  kMaxMemory,
  kOwnJobs,  // They hold all that the tenant could get of an otherwise idle host.
  // Other tenants' jobs may be.
  kHeadroom,
  kCapacity,
};

class Ledger {
 public:
  explicit Ledger(Capacity capacity) : capacity_(capacity) {}

  // Neither takes anything from a job that runs, so the capacity may be exceeded for a while.
  void SetCapacity(Capacity capacity) { capacity_ = capacity; }
  void SetQuota(Holding& holding, const Quota& quota);

  // Fails, naming the resource and its setting, if the job would not fit an idle host.
  Result<> CheckFits(const Quota& quota, Queue queue, const Resources& demand) const;
  Obstacle OwnObstacle(const Holding& holding, Queue queue, const Resources& demand) const;
  Obstacle SharedObstacle(const Holding& holding, Queue queue, const Resources& demand) const;
  // How much the others must give up before the job fits.
  Resources Shortfall(const Holding& holding, Queue queue, const Resources& demand) const;
  // Whether the interactive jobs, with one more, would stay within the headroom.
  bool FitsHeadroom(const Resources& demand) const;

  void Take(Holding& holding, Queue queue, const Resources& demand);
  void Give(Holding& holding, Queue queue, const Resources& demand);

  // The largest fraction that the tenant holds of any resource, over its weight.
  double WeightedShare(const Holding& holding) const;

  const Capacity& capacity() const { return capacity_; }
  const Resources& used() const { return used_; }

 private:
  template <typename Change>
  void Alter(Holding& holding, Change change);
  Resources Reach(const Quota& quota, Queue queue) const;
  Resources TotalShortfall(const Holding& holding, const Resources& demand) const;
  Resources BatchShortfall(const Holding& holding, const Resources& demand) const;

  Capacity capacity_;
  Resources used_;
  Resources used_by_batch_;
  Resources guaranteed_;
  // Sums over the tenants of their use or their guarantee, whichever is more.
  Resources committed_;
  Resources committed_to_batch_;
};

}  // namespace bulkhead
