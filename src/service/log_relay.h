// Takes a sandbox's output into the job's log, and asks for more no faster than the rate allows.
#pragma once

#include <map>
#include <memory>

#include "gate/logs/rate_limit.h"
#include "service/job_view.h"

namespace bulkhead {

// A process's number is its step's in the log. The job outlives the link's use.
class LogRelay : public std::enable_shared_from_this<LogRelay> {
 public:
  LogRelay(Executor loop, JobView& job, const std::shared_ptr<GuestLink>& link, uint64_t rate)
      : loop_(std::move(loop)),
        job_(job),
        generation_(job.result.generation),
        link_(link),
        rate_(rate) {}

  uint32_t window() const { return rate_.window(); }
  void Take(const wire::Data& data);
  // Once the log cannot be written.
  const std::optional<Error>& failure() const { return failure_; }

 private:
  static Task<> GrantWhenDue(std::shared_ptr<LogRelay> self);
  void Grant();

  Executor loop_;
  JobView& job_;
  uint32_t generation_;
  std::weak_ptr<GuestLink> link_;
  LogRateLimit rate_;
  std::map<wire::Channel, uint32_t> owed_;
  Clock::time_point due_;
  bool waiting_ = false;
  std::optional<Error> failure_;
};

}  // namespace bulkhead
