#include "control/ledger.h"

#include <string>
#include <string_view>

#include "model/units.h"

namespace bulkhead {
namespace {

struct Dimension {
  std::string_view name;
  uint64_t Resources::* amount;
  std::string (*format)(uint64_t);
};

constexpr Dimension kDimensions[] = {{"cpus", &Resources::millicpus, FormatCpus},
                                     {"memory", &Resources::memory, FormatSize},
                                     {"disk", &Resources::disk, FormatSize}};

// What taking `demand` would add to a sum in which `used` counts as at least `guaranteed`.
Resources Growth(const Resources& used, const Resources& guaranteed, const Resources& demand) {
  return Max(used + demand, guaranteed) - Max(used, guaranteed);
}

}  // namespace

template <typename Change>
void Ledger::Alter(Holding& holding, Change change) {
  const Holding old = holding;
  change();
  const Resources& before = old.quota.guaranteed;
  const Resources& now = holding.quota.guaranteed;
  used_ = used_ + holding.used - old.used;
  used_by_batch_ = used_by_batch_ + holding.used_by_batch - old.used_by_batch;
  guaranteed_ = guaranteed_ + now - before;
  committed_ = committed_ + Max(holding.used, now) - Max(old.used, before);
  committed_to_batch_ =
      committed_to_batch_ + Max(holding.used_by_batch, now) - Max(old.used_by_batch, before);
}

void Ledger::SetQuota(Holding& holding, const Quota& quota) {
  Alter(holding, [&] { holding.quota = quota; });
}

void Ledger::Take(Holding& holding, Queue queue, const Resources& demand) {
  Alter(holding, [&] {
    if (demand.millicpus > 0) ++holding.running;
    holding.used = holding.used + demand;
    if (queue == Queue::kBatch) holding.used_by_batch = holding.used_by_batch + demand;
  });
}

void Ledger::Give(Holding& holding, Queue queue, const Resources& demand) {
  Alter(holding, [&] {
    if (demand.millicpus > 0) --holding.running;
    holding.used = holding.used - demand;
    if (queue == Queue::kBatch) holding.used_by_batch = holding.used_by_batch - demand;
  });
}

// The most that the tenant's jobs in this queue could hold if nobody else ran any.
Resources Ledger::Reach(const Quota& quota, Queue queue) const {
  const Resources open = capacity_.total - guaranteed_;
  return (queue == Queue::kBatch ? open - capacity_.headroom : open) + quota.guaranteed;
}

Result<> Ledger::CheckFits(const Quota& quota, Queue queue, const Resources& demand) const {
  for (const auto& [name, amount, format] : kDimensions) {
    const uint64_t asked = demand.*amount;
    const auto refuse = [&](Code code, std::string_view bound, uint64_t most,
                            std::string_view remedy) {
      return Fail(code, "the job asks for {0} = {1} but {2} {3}: lower --{0}{4}", name,
                  format(asked), bound, format(most), remedy);
    };
    if (asked > quota.most.*amount) {
      return refuse(Code::kForbidden, fmt::format("the tenant's max_{} is", name),
                    quota.most.*amount, "");
    }
    if (asked > capacity_.total.*amount) {
      return refuse(Code::kTooLarge, "the capacity is", capacity_.total.*amount,
                    fmt::format(", or raise {} under [capacity] in the configuration", name));
    }
    if (const uint64_t most = Reach(quota, Queue::kInteractive).*amount; asked > most) {
      return refuse(Code::kTooLarge, "reservations leave", most, "");
    }
    if (const uint64_t most = Reach(quota, queue).*amount; asked > most) {
      return refuse(Code::kTooLarge, "the batch queue may use", most,
                    ", or use the interactive queue");
    }
  }
  return {};
}

Obstacle Ledger::OwnObstacle(const Holding& holding, Queue queue, const Resources& demand) const {
  const Quota& quota = holding.quota;
  const Resources wanted = holding.used + demand;
  if (holding.running >= quota.max_running) return Obstacle::kMaxRunning;
  if (wanted.millicpus > quota.most.millicpus) return Obstacle::kMaxCpus;
  if (wanted.memory > quota.most.memory) return Obstacle::kMaxMemory;
  const bool in_reach =
      wanted.FitsIn(Reach(quota, Queue::kInteractive)) &&
      (queue != Queue::kBatch || (holding.used_by_batch + demand).FitsIn(Reach(quota, queue)));
  return in_reach ? Obstacle::kNone : Obstacle::kOwnJobs;
}

// A resource that the job takes from its own guarantee is short only if it is really in use.
Resources Ledger::TotalShortfall(const Holding& holding, const Resources& demand) const {
  const Resources growth = Growth(holding.used, holding.quota.guaranteed, demand);
  return Max(used_ + demand - capacity_.total, growth - (capacity_.total - committed_));
}

Resources Ledger::BatchShortfall(const Holding& holding, const Resources& demand) const {
  const Resources growth = Growth(holding.used_by_batch, holding.quota.guaranteed, demand);
  return growth - (capacity_.total - capacity_.headroom - committed_to_batch_);
}

Resources Ledger::Shortfall(const Holding& holding, Queue queue, const Resources& demand) const {
  return Max(TotalShortfall(holding, demand),
             queue == Queue::kBatch ? BatchShortfall(holding, demand) : Resources{});
}

Obstacle Ledger::SharedObstacle(const Holding& holding, Queue queue,
                                const Resources& demand) const {
  if (queue == Queue::kBatch && BatchShortfall(holding, demand) != Resources{}) {
    return Obstacle::kHeadroom;
  }
  return TotalShortfall(holding, demand) == Resources{} ? Obstacle::kNone : Obstacle::kCapacity;
}

bool Ledger::FitsHeadroom(const Resources& demand) const {
  return (used_ - used_by_batch_ + demand).FitsIn(capacity_.headroom);
}

double Ledger::WeightedShare(const Holding& holding) const {
  double share = 0;
  for (const Dimension& dimension : kDimensions) {
    const uint64_t total = std::max<uint64_t>(capacity_.total.*dimension.amount, 1);
    share = std::max(
        share, static_cast<double>(holding.used.*dimension.amount) / static_cast<double>(total));
  }
  return share / holding.quota.weight;
}

}  // namespace bulkhead
