#include "control/playback.h"

#include "control/timeline.h"

namespace bulkhead {

std::vector<Clock::duration> PlayBack(const Capacity& capacity,
                                      const std::map<TenantId, Quota>& quotas,
                                      std::span<const Arrival> arrivals) {
  Timeline timeline;
  Scheduler scheduler(capacity);
  std::ignore = scheduler.Reconfigure(capacity, quotas);
  for (size_t i = 0; i < arrivals.size(); ++i) {
    timeline.After(arrivals[i].at, [&, i] {
      CHECK(scheduler.Enqueue({std::to_string(i)}, arrivals[i].bid, timeline.now()).has_value());
    });
  }
  std::vector<Clock::duration> starts(arrivals.size(), Clock::duration::max());
  while (timeline.Step()) {
    while (const std::optional<JobId> job = scheduler.AdmitNext(timeline.now())) {
      const size_t i = std::stoul(job->text);
      starts[i] = timeline.now().time_since_epoch();
      timeline.After(arrivals[i].lasts, [&, id = *job] { scheduler.Remove(id, timeline.now()); });
    }
  }
  return starts;
}

}  // namespace bulkhead
