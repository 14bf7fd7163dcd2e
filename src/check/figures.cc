#include "check/figures.h"

#include <algorithm>

#include "cli/fields.h"

namespace bulkhead::check {

double Median(std::vector<double> samples) {
  CHECK(!samples.empty());
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

double Percentile(std::vector<double> samples, size_t percent) {
  CHECK(!samples.empty() && percent >= 1 && percent <= 100);
  std::ranges::sort(samples);
  const size_t rank = (samples.size() * percent + 99) / 100;
  return samples[rank - 1];
}

void Series::AddPhasesOf(const json::value& job_result) {
  const json::object* timings = cli::Field(job_result, "timings_ms").if_object();
  if (!timings) return;
  for (const auto& timing : *timings) {
    if (!timing.value().is_number()) continue;
    const std::string key(timing.key());
    auto phase = std::ranges::find(phases, key, &Phase::name);
    if (phase == phases.end()) phase = phases.insert(phase, {key, {}});
    phase->samples_ms.push_back(timing.value().to_number<double>());
  }
}

std::optional<bool> Verdict::Met() const {
  if (!value) return std::nullopt;
  if (kind == Kind::kAtMost) return *value <= target;
  return kind == Kind::kAtLeastTimes ? *value >= target : *value < target;
}

Verdict Judge(const SpeedTarget& target, std::span<const Series> series) {
  const auto subject = std::ranges::find(series, target.subject, &Series::name);
  const auto baseline = std::ranges::find(series, target.baseline, &Series::name);
  CHECK(subject != series.end() && baseline != series.end());
  Verdict verdict{.name = fmt::format("{} against {}", target.subject, target.baseline),
                  .target = target.factor};
  if (!subject->samples_ms.empty() && !baseline->samples_ms.empty()) {
    verdict.value = Median(baseline->samples_ms) / Median(subject->samples_ms);
  }
  return verdict;
}

}  // namespace bulkhead::check
