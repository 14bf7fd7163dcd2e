// Counts since the daemon started, for /metrics.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

#include "base/ids.h"
#include "base/result.h"
#include "model/job_state.h"

namespace bulkhead {

struct Histogram {
  static constexpr std::array kBounds{0.001, 0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0};

  void Add(double seconds) {
    ++counts.at(static_cast<size_t>(std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()));
    sum += seconds;
  }

  std::array<uint64_t, kBounds.size() + 1> counts{};  // The last is for those past every bound.
  double sum = 0;
};

struct Tallies {
  struct OfTenant {
    uint64_t accepted = 0;
    std::map<Outcome, uint64_t> finished;
    std::map<Code, uint64_t> refused;
    double cpu_seconds = 0;
  };

  std::map<TenantId, OfTenant> tenants;  // The empty name stands for clients without a token.
  std::map<Queue, Histogram> queue_seconds;
  std::map<Queue, Histogram> total_seconds;
};

}  // namespace bulkhead
