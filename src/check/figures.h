// Measurements, and judging them against targets.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/json.h"

namespace bulkhead::check {

// Both need at least one sample.
double Median(std::vector<double> samples);
// By nearest rank, so it is always a value that was seen.
double Percentile(std::vector<double> samples, size_t percent);

// One entry of the daemon's `timings_ms`, over many jobs.
struct Phase {
  std::string name;
  std::vector<double> samples_ms;
};

// The calls of one contender.
struct Series {
  std::string name;
  std::vector<double> samples_ms;
  std::string not_measured;   // Why there are no samples.
  std::vector<Phase> phases;  // Empty for a peer.

  void AddPhasesOf(const json::value& job_result);
};

// The median of `subject` is to be at least `factor` times shorter than that of `baseline`.
struct SpeedTarget {
  std::string_view subject;
  std::string_view baseline;
  double factor = 1;
};

struct Verdict {
  enum class Kind : uint8_t { kAtLeastTimes, kUnderMiB, kUnder, kAtMost };

  std::string name;
  Kind kind = Kind::kAtLeastTimes;
  double target = 0;
  std::optional<double> value;  // Absent if something that it needs was not measured.
  std::string_view unit;        // For kUnder and kAtMost.

  std::optional<bool> Met() const;
};

// Both of the target's names must be among `series`.
Verdict Judge(const SpeedTarget& target, std::span<const Series> series);

struct Findings {
  std::vector<Series> series;
  std::vector<Verdict> verdicts;
  // What the figures hold for, such as the accelerator.
  std::vector<std::pair<std::string, std::string>> conditions;
};

}  // namespace bulkhead::check
