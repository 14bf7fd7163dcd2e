// How the cost of a scheduling decision grows with the queue.

#include <deque>

#include "check/interrupts.h"
#include "check/scenarios.h"
#include "control/scheduler.h"

namespace bulkhead::check {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kSlots = 64;
constexpr size_t kJobsPerTenant = 10;
constexpr size_t kDecisionsPerSample = 10'000;
constexpr size_t kMostScale = 250;  // 500,000 jobs, which is all that a daemon takes.

// A full host whose queue keeps its length.
class Backlog {
 public:
  explicit Backlog(size_t tenants) : tenants_(tenants) {}

  Result<> Fill() {
    while (next_ < tenants_ * kJobsPerTenant + kSlots) RETURN_IF_ERROR(Submit(next_ % tenants_));
    while (std::optional<JobId> job = scheduler_.AdmitNext(now_)) running_.push_back(*job);
    if (running_.size() == kSlots) return {};
    return Fail(Code::kInternal, "{} jobs started on {} slots", running_.size(), kSlots);
  }

  Result<double> TimeDecisions() {
    const Clock::time_point start = Clock::now();
    for (size_t i = 0; i < kDecisionsPerSample; ++i) RETURN_IF_ERROR(Decide());
    return Milliseconds(Clock::now() - start);
  }

 private:
  Result<> Submit(size_t tenant) {
    return scheduler_.Enqueue({fmt::format("{}-{}", tenant, next_++)},
                              {{std::to_string(tenant)}, Queue::kBatch, {1}, 10min}, now_);
  }

  // A job ends, its tenant submits another, one starts, and no second one does.
  Result<> Decide() {
    now_ += 10ms;
    scheduler_.Remove(running_.front(), now_);
    RETURN_IF_ERROR(Submit(std::stoul(running_.front().text)));
    running_.pop_front();
    std::optional<JobId> job = scheduler_.AdmitNext(now_);
    if (!job || scheduler_.AdmitNext(now_)) {
      return Fail(Code::kInternal, "a free slot did not start exactly one job");
    }
    running_.push_back(std::move(*job));
    return {};
  }

  size_t tenants_;
  size_t next_ = 0;
  Scheduler scheduler_{{{kSlots}}};
  std::deque<JobId> running_;
  Clock::time_point now_;
};

}  // namespace

Result<Findings> MeasureDecisions(const Workspace& /*workspace*/, size_t runs) {
  const size_t tenants = 200 * std::min(runs, kMostScale);
  std::array<Backlog, 2> backlogs{Backlog(tenants), Backlog(tenants / 10)};
  Findings findings{.series = {{"whole"}, {"tenth"}},
                    .conditions = {{"jobs", std::to_string(tenants * kJobsPerTenant)},
                                   {"tenants", std::to_string(tenants)},
                                   {"decisions_per_run", std::to_string(kDecisionsPerSample)}}};
  for (Backlog& backlog : backlogs) RETURN_IF_ERROR(backlog.Fill());
  for (size_t run = 0; run < runs; ++run) {
    if (InterruptIsPending()) return Fail(Code::kCancelled, "interrupted");
    for (size_t i = 0; i < backlogs.size(); ++i) {
      ASSIGN_OR_RETURN(findings.series[i].samples_ms.emplace_back(), backlogs[i].TimeDecisions());
    }
  }
  findings.verdicts.push_back(
      {"a decision's cost against that with a tenth", Verdict::Kind::kAtMost, 2,
       Median(findings.series[0].samples_ms) / Median(findings.series[1].samples_ms), "times"});
  return findings;
}

}  // namespace bulkhead::check
