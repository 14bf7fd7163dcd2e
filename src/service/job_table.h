// The unfinished jobs, found by id, by tenant and by idempotency key, and counted by state.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "service/job.h"

namespace bulkhead {

struct JobCounts {
  size_t queued = 0;
  size_t running = 0;  // The stopping too.
  size_t quarantined = 0;
  size_t request_bytes = 0;
};

class JobTable {
 public:
  using Jobs = std::vector<std::shared_ptr<Job>>;

  void Add(const std::shared_ptr<Job>& job);
  void Remove(Job& job);
  // After the state in its result has changed. Does nothing for a job that has been removed.
  void Recount(Job& job);

  // Both give null for none.
  std::shared_ptr<Job> Find(const JobId& id) const;
  std::shared_ptr<Job> FindByKey(const TenantId& tenant, const std::string& key) const;
  // Copies, in no order.
  Jobs All() const;
  Jobs Of(const TenantId& tenant) const;

  size_t size() const { return jobs_.size(); }
  const JobCounts& counts() const { return counts_; }
  JobCounts CountsOf(const TenantId& tenant) const;

 private:
  struct Part {
    std::map<JobId, std::shared_ptr<Job>> jobs;
    std::map<std::string, std::shared_ptr<Job>> by_key;
    JobCounts counts;
  };

  void Count(const Job& job, int sign);

  std::map<JobId, std::shared_ptr<Job>> jobs_;
  std::map<TenantId, Part> parts_;
  JobCounts counts_;
};

}  // namespace bulkhead
