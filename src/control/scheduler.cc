#include "control/scheduler.h"

#include <utility>

namespace bulkhead {
namespace {

// How many tenants are looked at for a job that fits, which bounds the cost of a decision.
constexpr int kLookAhead = 16;
// A tenant that is further ahead than this, in seconds of the whole host, is shown no patience.
// Small jobs would otherwise keep every gap that they leave, whatever the weights.
constexpr double kMostLead = 1;
constexpr Resources kAnyDisk{.disk = kUnlimited};
constexpr Clock::time_point kNever = Clock::time_point::max();

double Seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }

// The ledger as it will be once some of the running jobs have ended.
class Forecast {
 public:
  explicit Forecast(const Ledger& ledger) : ledger_(ledger) {}

  void End(const Holding& holding, Queue queue, const Resources& demand) {
    Holding copy = holding;
    // How much else the tenant holds matters only beside a guarantee.
    const bool matters = holding.quota.guaranteed != Resources{};
    ledger_.Give(matters ? holdings_.try_emplace(&holding, copy).first->second : copy, queue,
                 demand);
  }

  bool Fits(const Holding& holding, Queue queue, const Resources& demand) const {
    const auto found = holdings_.find(&holding);
    return ledger_.Shortfall(found == holdings_.end() ? holding : found->second, queue, demand) ==
           Resources{};
  }

 private:
  Ledger ledger_;
  std::map<const Holding*, Holding> holdings_;
};

Waiting Describe(Obstacle obstacle, const Quota& quota) {
  switch (obstacle) {
    case Obstacle::kMaxRunning:
      return {"max_running",
              fmt::format("the tenant is at its max_running of {}", quota.max_running)};
    case Obstacle::kMaxCpus:
      return {"max_cpus", fmt::format("it would take the tenant past its max_cpus of {}",
                                      FormatCpus(quota.most.millicpus))};
    case Obstacle::kMaxMemory:
      return {"max_memory", fmt::format("it would take the tenant past its max_memory of {}",
                                        FormatSize(quota.most.memory))};
    case Obstacle::kOwnJobs:
      return {"capacity", "the tenant's running jobs hold the capacity that it needs"};
    case Obstacle::kHeadroom:
      return {"capacity", "the capacity that the batch queue may use is taken"};
    case Obstacle::kCapacity:
      return {"capacity", "the host's capacity is taken"};
    case Obstacle::kNone:
      break;
  }
  return {"fair_share", "the free capacity is kept for a job that is ahead of it"};
}

}  // namespace

Scheduler::Lane& Scheduler::LaneOf(const Entry& entry) {
  return entry.tenant->lanes[std::to_underlying(entry.queue)];
}

void Scheduler::Review(Tenant& tenant, std::vector<JobId>& hopeless) {
  for (const Lane& lane : tenant.lanes) {
    for (const Entry* entry : lane.jobs) {
      if (!ledger_.CheckFits(tenant.holding.quota, entry->queue, entry->demand)) {
        hopeless.push_back(entry->id);
      }
    }
  }
  Rerank(tenant);
}

std::vector<JobId> Scheduler::Reconfigure(const Capacity& capacity,
                                          const std::map<TenantId, Quota>& quotas) {
  bool concerns_all = capacity != ledger_.capacity();
  ledger_.SetCapacity(capacity);
  for (const auto& [name, quota] : quotas) {
    Tenant& tenant = tenants_[name.text];
    concerns_all = concerns_all || tenant.holding.quota.guaranteed != quota.guaranteed;
    Charge(tenant);
    ledger_.SetQuota(tenant.holding, quota);
  }
  std::vector<JobId> hopeless;
  if (concerns_all) {
    for (auto& [name, tenant] : tenants_) Review(tenant, hopeless);
  } else {
    for (const auto& [name, quota] : quotas) Review(tenants_[name.text], hopeless);
  }
  return hopeless;
}

Result<> Scheduler::CheckFits(const Bid& bid) const {
  const auto found = tenants_.find(bid.tenant.text);
  return ledger_.CheckFits(found == tenants_.end() ? Quota{} : found->second.holding.quota,
                           bid.queue, bid.demand);
}

Scheduler::Entry& Scheduler::Add(const JobId& job, const Bid& bid) {
  const auto [place, is_new] = jobs_.emplace(
      job.text, Entry{job, &tenants_[bid.tenant.text], bid.queue, bid.demand, bid.longest});
  CHECK(is_new);
  return place->second;
}

Result<> Scheduler::Enqueue(const JobId& job, const Bid& bid, Clock::time_point now) {
  RETURN_IF_ERROR(CheckFits(bid));
  Advance(now);
  Entry& entry = Add(job, bid);
  Lane& lane = LaneOf(entry);
  entry.place = lane.jobs.insert(lane.jobs.end(), &entry);
  if (lane.jobs.size() == 1) Rerank(*entry.tenant);
  return {};
}

void Scheduler::PutFirst(const JobId& job) {
  const Entry& entry = jobs_.at(job.text);
  Lane& lane = LaneOf(entry);
  lane.jobs.splice(lane.jobs.begin(), lane.jobs, entry.place);
  Rerank(*entry.tenant);
}

void Scheduler::Reserve(const JobId& job, const Bid& bid, Clock::time_point now) {
  Advance(now);
  Start(Add(job, bid), now);
}

void Scheduler::Start(Entry& entry, Clock::time_point now) {
  Tenant& tenant = *entry.tenant;
  Charge(tenant);
  ledger_.Take(tenant.holding, entry.queue, entry.demand);
  entry.started = now;
  entry.end = ends_.emplace(now + std::min(entry.longest, (kNever - now) / 2), &entry);
  tenant.turn = ++turns_;
  Rerank(tenant);
}

void Scheduler::MarkStuck(const JobId& job) {
  const auto found = jobs_.find(job.text);
  if (found == jobs_.end() || !found->second.end) return;
  ends_.erase(*found->second.end);
  found->second.end = ends_.emplace(kNever, &found->second);
}

void Scheduler::Unqueue(const Entry& entry) {
  Lane& lane = LaneOf(entry);
  if (lane.jobs.front() == &entry) lane.passed_at.reset();
  lane.jobs.erase(entry.place);
}

void Scheduler::Remove(const JobId& job, Clock::time_point now) {
  const auto found = jobs_.find(job.text);
  if (found == jobs_.end()) return;
  Advance(now);
  const Entry& entry = found->second;
  Tenant& tenant = *entry.tenant;
  if (entry.end) {
    Charge(tenant);
    ledger_.Give(tenant.holding, entry.queue, entry.demand);
    ends_.erase(*entry.end);
    tenant.typical_seconds = (tenant.typical_seconds + Seconds(now - entry.started)) / 2;
  } else {
    Unqueue(entry);
  }
  jobs_.erase(found);
  Rerank(tenant);
}

// Capacity that nobody else wanted is free: using it counts against no tenant.
void Scheduler::Advance(Clock::time_point now) {
  const Clock::time_point before = std::exchange(now_, now);
  if (!ranks_[0].empty() || !ranks_[1].empty()) contended_seconds_ += Seconds(now - before);
}

void Scheduler::Charge(Tenant& tenant) const {
  const double since = std::exchange(tenant.charged_to, contended_seconds_);
  tenant.served += (contended_seconds_ - since) * ledger_.WeightedShare(tenant.holding);
}

// Of the tenant's first interactive job, which would starve if they went on replacing each other.
bool Scheduler::BatchIsInTheWay(const Tenant& tenant) const {
  const Lane& interactive = tenant.lanes[std::to_underlying(Queue::kInteractive)];
  if (interactive.jobs.empty()) return false;
  const Resources& demand = interactive.jobs.front()->demand;
  const Holding& holding = tenant.holding;
  const Holding without_batch{.quota = holding.quota, .used = holding.used - holding.used_by_batch};
  return ledger_.OwnObstacle(holding, Queue::kInteractive, demand) != Obstacle::kNone &&
         ledger_.OwnObstacle(without_batch, Queue::kInteractive, demand) == Obstacle::kNone;
}

// The tag counts the running jobs as if each had a typical run ahead of it, so that capacity which
// frees all at once is split at once.
void Scheduler::Rerank(Tenant& tenant) {
  Charge(tenant);
  const bool was_waiting = tenant.lanes[0].rank || tenant.lanes[1].rank;
  if (was_waiting || (tenant.lanes[0].jobs.empty() && tenant.lanes[1].jobs.empty()))
    tenant.owed = 0;
  const Holding& holding = tenant.holding;
  const double ahead = ledger_.WeightedShare(holding) * tenant.typical_seconds;
  for (const Queue queue : {Queue::kInteractive, Queue::kBatch}) {
    Lane& lane = tenant.lanes[std::to_underlying(queue)];
    Ranks& ranks = ranks_[std::to_underlying(queue)];
    if (lane.rank) ranks.erase(*std::exchange(lane.rank, std::nullopt));
    if (lane.jobs.empty()) continue;
    const Resources& demand = lane.jobs.front()->demand;
    if (queue == Queue::kBatch && BatchIsInTheWay(tenant)) continue;
    const Obstacle own = ledger_.OwnObstacle(holding, queue, demand);
    if (own != Obstacle::kNone && (own != Obstacle::kOwnJobs || !was_waiting)) continue;
    const auto leader = ranks.lower_bound({.beyond_guarantee = true});
    // Other tenants' use of the other queue may have left this one's leader far below par.
    const double level = leader == ranks.end() ? par_ : std::min(par_, leader->tenant->served);
    if (own == Obstacle::kOwnJobs) {
      // Filling the host for a moment does not forfeit what it is owed.
      tenant.owed = leader == ranks.end() ? 0 : std::max(level - tenant.served, 0.0);
      continue;
    }
    // Nobody saves up a claim by not waiting.
    if (!was_waiting && !tenant.lanes[0].rank)
      tenant.served = std::max(tenant.served, level - tenant.owed);
    const bool beyond = !(holding.used + demand).FitsIn(holding.quota.guaranteed + kAnyDisk);
    lane.rank = ranks.insert({beyond, tenant.served + ahead, tenant.turn, &tenant});
  }
}

// Tags only grow with time, so a leader whose tag is up to date is the true one.
void Scheduler::RefreshLeaders() {
  for (const Ranks& ranks : ranks_) {
    while (!ranks.empty()) {
      Tenant& leader = *ranks.begin()->tenant;
      if (leader.holding.used == Resources{} || leader.charged_to == contended_seconds_) break;
      Rerank(leader);
    }
  }
}

Obstacle Scheduler::SharedObstacle(const Entry& entry) const {
  return ledger_.SharedObstacle(entry.tenant->holding, entry.queue, entry.demand);
}

// When the running jobs' timeouts will have made room for it.
Clock::time_point Scheduler::LatestStart(const Entry& blocked) const {
  Forecast forecast(ledger_);
  for (const auto& [end, entry] : ends_) {
    forecast.End(entry->tenant->holding, entry->queue, entry->demand);
    if (forecast.Fits(blocked.tenant->holding, blocked.queue, blocked.demand)) return end;
  }
  return kNever;
}

bool Scheduler::MayPass(const Entry& entry, const Entry& blocked, Clock::time_point now) const {
  // Room that the batch job could not use anyway.
  if (entry.queue == Queue::kInteractive && blocked.queue == Queue::kBatch &&
      (ledger_.FitsHeadroom(entry.demand) || SharedObstacle(blocked) == Obstacle::kHeadroom)) {
    return true;
  }
  const double lead =
      (entry.tenant->served - blocked.tenant->served) * entry.tenant->holding.quota.weight;
  if (lead < kMostLead && now - LaneOf(blocked).passed_at.value_or(now) < kPatience) return true;
  return entry.longest <= LatestStart(blocked) - now;
}

std::optional<JobId> Scheduler::AdmitNext(Clock::time_point now) {
  Advance(now);
  RefreshLeaders();
  std::array<Ranks::const_iterator, 2> next{ranks_[0].begin(), ranks_[1].begin()};
  std::array<int, 2> looks_left{kLookAhead, kLookAhead};
  std::array<const Entry*, 2> blocked{};  // Each queue's first job that does not fit.
  const auto open = [&](size_t i) { return looks_left[i] > 0 && next[i] != ranks_[i].end(); };
  std::optional<Forecast> only_stuck;
  if (ends_.contains(kNever)) {
    only_stuck.emplace(ledger_);
    for (const auto& [end, entry] : ends_) {
      if (end != kNever) only_stuck->End(entry->tenant->holding, entry->queue, entry->demand);
    }
  }
  while (open(0) || open(1)) {
    const size_t i = !open(0) || (open(1) && *next[1] < *next[0]) ? 1 : 0;
    const Rank rank = *next[i]++;
    Entry& entry = *rank.tenant->lanes[i].jobs.front();
    // A job that needs a stuck one to end is as good as not waiting.
    if (only_stuck && !only_stuck->Fits(rank.tenant->holding, entry.queue, entry.demand)) {
      rank.tenant->served = std::max(rank.tenant->served, par_);
      continue;
    }
    --looks_left[i];
    if (SharedObstacle(entry) != Obstacle::kNone) {
      if (blocked[i] == nullptr) blocked[i] = &entry;
      continue;
    }
    const auto lets_it_pass = [&](const Entry* ahead) {
      return ahead == nullptr || MayPass(entry, *ahead, now);
    };
    if (rank.beyond_guarantee) {
      if (!std::ranges::all_of(blocked, lets_it_pass)) continue;
      for (const Entry* ahead : blocked) {
        if (ahead != nullptr && !LaneOf(*ahead).passed_at) LaneOf(*ahead).passed_at = now;
      }
      par_ = std::max(par_, rank.tenant->served);
    }
    Unqueue(entry);
    Start(entry, now);
    return entry.id;
  }
  return std::nullopt;
}

std::optional<Waiting> Scheduler::Explain(const JobId& job) const {
  const auto found = jobs_.find(job.text);
  if (found == jobs_.end() || found->second.end) return std::nullopt;
  // Whatever holds the first of a lane back holds them all.
  const Entry& first = *LaneOf(found->second).jobs.front();
  const Holding& holding = first.tenant->holding;
  const Obstacle own = ledger_.OwnObstacle(holding, first.queue, first.demand);
  Waiting waiting = Describe(own == Obstacle::kNone ? SharedObstacle(first) : own, holding.quota);
  if (first.id != job) {
    waiting.message =
        fmt::format("it is behind job {}, which waits because {}", first.id.text, waiting.message);
  }
  return waiting;
}

Resources Scheduler::ReservedBy(const TenantId& tenant) const {
  const auto found = tenants_.find(tenant.text);
  return found == tenants_.end() ? Resources{} : found->second.holding.used;
}

}  // namespace bulkhead
