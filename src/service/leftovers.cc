#include "service/leftovers.h"

namespace bulkhead {
namespace {

// An instance usually goes at once. Its cells are looked at one by one only if it does not.
constexpr auto kPatience = std::chrono::milliseconds(100);

}  // namespace

Result<> Leftovers::Sweep() {
  ASSIGN_OR_RETURN(const std::vector<std::string> instances, jail_.ListLeftovers());
  for (const std::string& instance : instances) {
    for (const auto& [job, cell] : jail_.ListOwnedCells(instance)) {
      ++cells_[job];
      Spawn(loop_, SweepCell(job, cell));
    }
    instances_.insert(instance);
    Spawn(loop_, SweepInstance(instance));
  }
  return {};
}

Task<> Leftovers::SweepInstance(std::string instance) {
  co_await jail_.Sweep({instance});
  instances_.erase(instance);
  changed_.Notify();
}

Task<> Leftovers::SweepCell(JobId job, wire::Sweep cell) {
  co_await Sleep(kPatience);
  if (instances_.contains(cell.instance)) co_await jail_.Sweep(std::move(cell));
  --cells_[job];
  changed_.Notify();
}

bool Leftovers::AreGone(const JobId& job, const std::string& run_name) const {
  const auto instance = instances_.lower_bound(run_name);
  if (instance == instances_.end() || !instance->starts_with(run_name)) return true;
  const auto cells = cells_.find(job);
  return cells != cells_.end() && cells->second == 0;
}

}  // namespace bulkhead
