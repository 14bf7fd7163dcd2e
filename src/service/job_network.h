#pragma once

#include <memory>

#include "gate/egress/policy.h"
#include "gate/streams/pipe.h"
#include "runtime/guest_link.h"
#include "service/job.h"

namespace bulkhead {

namespace egress {
class Gateway;
}

// What one of the job's sandboxes may reach, by the settings as they are now.
std::shared_ptr<const egress::Policy> NetworkPolicyOf(const Site& site, const Job& job,
                                                      bool is_dependency_step);

// The network of one of a job's sandboxes. Its permissions end with it.
class JobNetwork {
 public:
  // Comes before the link's SetUp.
  JobNetwork(Site site, const Job& job, std::shared_ptr<const egress::Policy> policy,
             bool is_dependency_step, const std::shared_ptr<GuestLink>& guest);
  JobNetwork(const JobNetwork&) = delete;
  JobNetwork& operator=(const JobNetwork&) = delete;
  ~JobNetwork() { Stop(); }

  // Cuts every connection at once. Safe to repeat.
  void Stop();
  // As in egress::Gateway.
  void Replace(std::shared_ptr<const egress::Policy> policy);
  Result<std::shared_ptr<Pipe>> Reach(uint16_t port, size_t most);
  const egress::Policy& policy() const;

  // Adds its verdicts, bytes and advice. `failed` is the command that failed, or null.
  void Report(const StepResult* failed, JobResult& result) const;

 private:
  bool is_dependency_step_;
  std::shared_ptr<egress::Gateway> gateway_;
};

}  // namespace bulkhead
