// Every runtime class, each with its pool.
#pragma once

#include <array>
#include <memory>

#include "model/job_spec.h"
#include "runtime/pool.h"
#include "runtime/workshop.h"

namespace bulkhead {

constexpr std::array kRuntimeClasses{RuntimeClass::kContainer, RuntimeClass::kGvisor,
                                     RuntimeClass::kMicrovm};

// The configuration outlives the runtime.
std::unique_ptr<Runtime> MakeRuntime(RuntimeClass name, Workshop workshop, const Config& config);

class Runtimes {
 public:
  Runtimes(Workshop workshop, const Config& config);

  Runtime& runtime(RuntimeClass name) const { return *runtimes_.at(std::to_underlying(name)); }
  Pool& pool(RuntimeClass name) const { return *pools_.at(std::to_underlying(name)); }

  // Fills the pools that need not wait for a first job.
  void Open();
  void Close();

 private:
  const Config& config_;
  std::array<std::unique_ptr<Runtime>, kRuntimeClasses.size()> runtimes_;
  std::array<std::unique_ptr<Pool>, kRuntimeClasses.size()> pools_;
};

}  // namespace bulkhead
