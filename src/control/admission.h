// Decides which waiting jobs get capacity: strictly in order of arrival, so that small jobs cannot
// keep a large one waiting for ever. Every operation takes logarithmic time.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>

#include "base/ids.h"
#include "base/result.h"

namespace bulkhead {

struct Resources {
  uint64_t millicpus = 0;
  uint64_t memory = 0;
  uint64_t disk = 0;

  bool operator==(const Resources&) const = default;
};

struct Capacity {
  uint64_t millicpus = 0;
  uint64_t memory = 0;
  std::optional<uint64_t> disk;  // Unset: disk holds no job back.
};

class Admission {
 public:
  explicit Admission(Capacity capacity) : capacity_(capacity) {}
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;

  // kTooLarge, naming the resource and its setting, if the job would not fit an idle host.
  Result<> CheckFits(const Resources& demand) const;

  // Puts a job that is neither waiting nor reserved at the back. Fails as CheckFits does, which
  // can happen to a stored job after the capacity was lowered.
  Result<> Enqueue(const JobId& job, const Resources& demand);
  // Takes a job out of the queue, if it is there.
  void Remove(const JobId& job);

  // Reserves for the next job that may start now, and returns it. Call it until it returns nothing,
  // after each Enqueue, Remove and Release.
  std::optional<JobId> AdmitNext();
  // Reserves whatever the capacity, for a recovered job whose sandbox may be alive.
  void Reserve(const JobId& job, const Resources& demand);
  // Gives a job's reservation back, if it has one.
  void Release(const JobId& job);

  const Capacity& capacity() const { return capacity_; }
  const Resources& reserved() const { return reserved_; }

 private:
  struct Waiting {
    JobId job;
    Resources demand;
  };

  bool HasRoomFor(const Resources& demand) const;

  Capacity capacity_;
  Resources reserved_;
  std::list<Waiting> queue_;
  std::map<JobId, std::list<Waiting>::iterator> places_;
  std::map<JobId, Resources> reservations_;
};

}  // namespace bulkhead
