#include "service/service.h"

#include <sched.h>
#include <sys/sysinfo.h>

#include "base/log.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

// They mostly wait for the disk, and one long import must not hold up the short ones.
constexpr size_t kWorkerThreads = 8;
constexpr auto kDrainTimeout = 60s;
// The least time that sandboxes which have stopped get to be removed.
constexpr std::chrono::milliseconds kTeardownTimeout = 5s;

Capacity CapacityOf(const Config& config) {
  cpu_set_t cpus;
  const int cpu_count =
      sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : get_nprocs();
  struct sysinfo host{};
  sysinfo(&host);
  return {config.capacity_millicpus.value_or(uint64_t{1000} * static_cast<uint64_t>(cpu_count)),
          config.capacity_memory.value_or(uint64_t{host.totalram} * host.mem_unit),
          config.capacity_disk};
}

}  // namespace

Service::Service(const Executor& loop, const Dir& state, const Config& config, Store& store,
                 JailClient& jail)
    : jail_(jail),
      workers_(loop, kWorkerThreads),
      storage_(state, workers_, config.min_free_disk),
      site_{config, workers_, storage_, store},
      runner_(site_, CapacityOf(config), layers_, runtimes_, jail) {}

Task<Result<>> Service::Open() {
  CO_RETURN_IF_ERROR(storage_.Open());
  runtimes_.Open();
  CO_RETURN_IF_ERROR(images_.Open());
  CO_RETURN_IF_ERROR(inputs_.Open());
  CO_RETURN_IF_ERROR(layers_.Open());
  co_return co_await jobs_.Recover();
}

Task<> Service::Close() {
  runtimes_.Close();
  co_await runner_.Close();
  if (!co_await workers_.Drain(Clock::now() + kDrainTimeout)) LogError("clean-up is unfinished");
  if (!co_await jail_.Close(Clock::now() + std::max(site_.config.stop_timeout, kTeardownTimeout))) {
    LogError("some sandboxes have not ended; bulkhead-jail stays to remove them");
  }
}

}  // namespace bulkhead
