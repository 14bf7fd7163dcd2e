#include "runtime/runtimes.h"

#include "base/one_id.h"
#include "runtime/container/container.h"
#include "runtime/gvisor/gvisor.h"
#include "runtime/microvm/microvm.h"
#include "runtime/root_only.h"

namespace bulkhead {
namespace {

uint64_t PoolSize(RuntimeClass name, const Config& config) {
  if (name == RuntimeClass::kContainer) return config.container.pool.value_or(4);
  if (HasOneId()) return 0;
  return (name == RuntimeClass::kGvisor ? config.gvisor.pool : config.microvm.pool).value_or(2);
}

}  // namespace

std::unique_ptr<Runtime> MakeRuntime(RuntimeClass name, Workshop workshop, const Config& config) {
  if (HasOneId() && name != RuntimeClass::kContainer) {
    return MakeRootOnlyRuntime(name == RuntimeClass::kGvisor ? "gvisor" : "microvm", workshop);
  }
  if (name == RuntimeClass::kGvisor) return MakeGvisorRuntime(workshop, config.gvisor);
  if (name == RuntimeClass::kMicrovm) return MakeMicrovmRuntime(workshop, config.microvm);
  return MakeContainerRuntime(workshop, config.container);
}

Runtimes::Runtimes(Workshop workshop, const Config& config) : config_(config) {
  for (const RuntimeClass name : kRuntimeClasses) {
    runtimes_.at(std::to_underlying(name)) = MakeRuntime(name, workshop, config);
    pools_.at(std::to_underlying(name)) =
        std::make_unique<Pool>(workshop.workers.loop(), runtime(name), PoolSize(name, config));
  }
}

void Runtimes::Open() {
  pool(RuntimeClass::kContainer).FillFor({});
  if (config_.gvisor.pool) pool(RuntimeClass::kGvisor).FillFor({});
}

void Runtimes::Close() {
  for (const auto& pool : pools_) pool->Close();
}

}  // namespace bulkhead
