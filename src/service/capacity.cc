#include "service/capacity.h"

#include <sched.h>
#include <sys/sysinfo.h>

namespace bulkhead {
namespace {

// A default job fits these in every class.
constexpr uint64_t kLeastHeadroomMillicpus = 1000;
constexpr uint64_t kLeastHeadroomMemory = 1536 * kMiB;

// An eighth, or room for one job. None on a host that could then run no batch job.
uint64_t DefaultHeadroom(uint64_t total, uint64_t least) {
  return total < 2 * least ? 0 : std::max(total / 8, least);
}

uint64_t InProportion(uint64_t amount, uint64_t part, uint64_t whole) {
  return static_cast<uint64_t>(__uint128_t{amount} * std::min(part, whole) / whole);
}

}  // namespace

Result<Capacity> CapacityOf(const Config& config) {
  cpu_set_t cpus;
  const int cpu_count =
      sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : get_nprocs();
  struct sysinfo host{};
  sysinfo(&host);
  const Resources total{
      config.capacity_millicpus.value_or(uint64_t{1000} * static_cast<uint64_t>(cpu_count)),
      std::min(config.capacity_memory.value_or(uint64_t{host.totalram} * host.mem_unit),
               kUnlimited),
      std::min(config.capacity_disk.value_or(kUnlimited), kUnlimited)};
  Resources headroom{
      config.interactive_millicpus.value_or(
          DefaultHeadroom(total.millicpus, kLeastHeadroomMillicpus)),
      config.interactive_memory.value_or(DefaultHeadroom(total.memory, kLeastHeadroomMemory))};
  if (!headroom.FitsIn(total)) {
    return Fail(
        Code::kInvalid,
        "capacity.interactive_cpus and interactive_memory must be within the capacity of {} "
        "CPUs and {}",
        FormatCpus(total.millicpus), FormatSize(total.memory));
  }
  headroom.disk = InProportion(total.disk, headroom.millicpus, total.millicpus);
  return Capacity{total, headroom};
}

Quota QuotaOf(const TenantPolicy& policy, const Capacity& capacity) {
  const Resources& total = capacity.total;
  const uint64_t cpus = policy.reserved_millicpus;
  const uint64_t max_memory = std::min(policy.max_memory.value_or(kUnlimited), kUnlimited);
  // CPUs are of no use without memory and disk to go with them.
  const uint64_t memory =
      policy.reserved_memory.value_or(InProportion(total.memory, cpus, total.millicpus));
  return {.weight = policy.weight,
          .max_running = policy.max_running.value_or(kUnlimited),
          .most = {policy.max_millicpus.value_or(kUnlimited), max_memory, kUnlimited},
          .guaranteed = {cpus, std::min(memory, max_memory),
                         InProportion(total.disk, cpus, total.millicpus)}};
}

Result<> CheckReservations(const Roster& roster, const Capacity& capacity) {
  Resources reserved;
  for (const auto& [name, entry] : roster) {
    reserved = reserved + QuotaOf(*entry.policy, capacity).guaranteed;
    if (reserved.FitsIn(capacity.total)) continue;
    return Fail(
        Code::kInvalid,
        "with {}, the tenants' reserved_cpus and reserved_memory come to {} CPUs and {}, but "
        "the capacity is {} CPUs and {}",
        name.text, FormatCpus(reserved.millicpus), FormatSize(reserved.memory),
        FormatCpus(capacity.total.millicpus), FormatSize(capacity.total.memory));
  }
  return {};
}

}  // namespace bulkhead
