// Decides which waiting job starts next. docs/scheduling.md gives the rules and their reasons.
#pragma once

#include <array>
#include <chrono>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "base/clock.h"
#include "base/ids.h"
#include "control/ledger.h"
#include "model/job_result.h"

namespace bulkhead {

struct Bid {
  TenantId tenant;
  Queue queue = Queue::kInteractive;
  Resources demand;
  Clock::duration longest{};  // By its timeouts.
};

// It reads no clock: `now` never goes back from one call to the next. Changing the capacity or a
// guarantee takes time in proportion to the waiting jobs, and a decision to the logarithm of the
// tenants.
class Scheduler {
 public:
  // For how long other jobs may go ahead of one that does not fit yet, though that delays it.
  static constexpr Clock::duration kPatience = std::chrono::seconds(2);

  explicit Scheduler(Capacity capacity) : ledger_(capacity) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // A tenant that was never named has the default Quota. Gives the waiting jobs that can now never
  // fit, which the caller must Remove.
  [[nodiscard]] std::vector<JobId> Reconfigure(const Capacity& capacity,
                                               const std::map<TenantId, Quota>& quotas);

  // Fails, naming the cause, if the job would not fit an idle host.
  Result<> CheckFits(const Bid& bid) const;
  // Puts a job that the scheduler does not hold behind its tenant's others. Fails as CheckFits
  // does.
  Result<> Enqueue(const JobId& job, const Bid& bid, Clock::time_point now);
  // Moves a waiting job ahead of its tenant's others, which may be waiting for what it holds.
  void PutFirst(const JobId& job);
  // Reserves for the next job that may start, and returns it. Call it until it returns nothing,
  // after every other change.
  std::optional<JobId> AdmitNext(Clock::time_point now);
  // Reserves whatever the capacity, for a recovered job whose sandbox may be alive.
  void Reserve(const JobId& job, const Bid& bid, Clock::time_point now);
  // The job keeps its reservation, but nobody is held back in the hope that it ends.
  void MarkStuck(const JobId& job);
  // Takes a job out of the queue or gives its reservation back, if it has either.
  void Remove(const JobId& job, Clock::time_point now);

  // Of a waiting job. It tells nothing of other tenants.
  std::optional<Waiting> Explain(const JobId& job) const;
  const Capacity& capacity() const { return ledger_.capacity(); }
  const Resources& reserved() const { return ledger_.used(); }
  Resources ReservedBy(const TenantId& tenant) const;

 private:
  struct Tenant;
  struct Entry;

  // A tenant's place among those that wait in one queue.
  struct Rank {
    bool beyond_guarantee;
    double tag;
    uint64_t turn;
    Tenant* tenant;

    bool operator<(const Rank& other) const {
      return std::tie(beyond_guarantee, tag, turn) <
             std::tie(other.beyond_guarantee, other.tag, other.turn);
    }
  };
  using Ranks = std::multiset<Rank>;
  using Ends = std::multimap<Clock::time_point, const Entry*>;

  // One tenant's jobs in one queue.
  struct Lane {
    std::list<Entry*> jobs;
    std::optional<Ranks::iterator> rank;         // Unless it is empty or its tenant is in its way.
    std::optional<Clock::time_point> passed_at;  // When another job first went ahead of its first.
  };

  struct Tenant {
    Holding holding;
    std::array<Lane, 2> lanes;
    double served = 0;      // Its weighted share, summed over the seconds in which somebody waited.
    double charged_to = 0;  // The reading of `contended_seconds_` up to which that is.
    double owed = 0;        // How far it was behind its rivals when its own jobs got in its way.
    double typical_seconds = 1;
    uint64_t turn = 0;  // When it last got a job started.
  };

  struct Entry {
    JobId id;
    Tenant* tenant;
    Queue queue;
    Resources demand;
    Clock::duration longest;
    std::list<Entry*>::iterator place;  // While it waits.
    std::optional<Ends::iterator> end;  // Once it runs.
    Clock::time_point started;
  };

  static Lane& LaneOf(const Entry& entry);
  Entry& Add(const JobId& job, const Bid& bid);
  void Start(Entry& entry, Clock::time_point now);
  static void Unqueue(const Entry& entry);
  void Advance(Clock::time_point now);
  void Charge(Tenant& tenant) const;
  bool BatchIsInTheWay(const Tenant& tenant) const;
  void Rerank(Tenant& tenant);
  void RefreshLeaders();
  void Review(Tenant& tenant, std::vector<JobId>& hopeless);
  Obstacle SharedObstacle(const Entry& entry) const;
  bool MayPass(const Entry& entry, const Entry& blocked, Clock::time_point now) const;
  Clock::time_point LatestStart(const Entry& blocked) const;

  Ledger ledger_;
  std::unordered_map<std::string, Tenant> tenants_;
  std::unordered_map<std::string, Entry> jobs_;
  std::array<Ranks, 2> ranks_;
  Ends ends_;  // The running jobs, by when their timeouts end them.
  Clock::time_point now_;
  double contended_seconds_ = 0;
  double par_ = 0;  // What a tenant that begins to wait counts as having been served, at least.
  uint64_t turns_ = 0;
};

}  // namespace bulkhead
