// The sandboxes that earlier runs of the daemon left, until their processes are seen to be gone.
#pragma once

#include <map>
#include <set>
#include <string>

#include "runtime/jail_client.h"

namespace bulkhead {

class Leftovers {
 public:
  // `changed` is notified whenever an answer of AreGone may have changed.
  Leftovers(Executor loop, JailClient& jail, Signal& changed)
      : loop_(std::move(loop)), jail_(jail), changed_(changed) {}

  // Begins to kill and remove them all.
  Result<> Sweep();
  // Those of one job, which was running in the run of that name.
  bool AreGone(const JobId& job, const std::string& run_name) const;

 private:
  Task<> SweepInstance(std::string instance);
  Task<> SweepCell(JobId job, wire::Sweep cell);

  Executor loop_;
  JailClient& jail_;
  Signal& changed_;
  std::set<std::string> instances_;
  std::map<JobId, size_t> cells_;  // How many remain, of the jobs whose cells are known.
};

}  // namespace bulkhead
