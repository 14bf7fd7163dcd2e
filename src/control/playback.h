// Plays a fixed workload to the Scheduler, in simulated time.
#pragma once

#include <span>
#include <vector>

#include "control/scheduler.h"

namespace bulkhead {

struct Arrival {
  Bid bid;
  Clock::duration lasts{};
  Clock::duration at{};
};

// Gives the moment at which each job started. Every job must fit an idle host.
std::vector<Clock::duration> PlayBack(const Capacity& capacity,
                                      const std::map<TenantId, Quota>& quotas,
                                      std::span<const Arrival> arrivals);

}  // namespace bulkhead
