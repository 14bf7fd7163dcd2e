#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace bulkhead {

enum class JobState : uint8_t { kQueued, kRunning, kStopping, kQuarantined, kFinished };

enum class Outcome : uint8_t {
  kSucceeded,
  kFailed,
  kPrepareFailed,
  kTimedOut,
  kOutOfMemory,
  kOutputLimit,
  kCancelled,
  kLost,
  kError,
};

enum class Queue : uint8_t { kInteractive, kBatch };

// These names are stored and scripted against.
constexpr std::array<std::string_view, 5> kJobStateNames{"queued", "running", "stopping",
                                                         "quarantined", "finished"};
constexpr std::array<std::string_view, 9> kOutcomeNames{
    "succeeded",    "failed",    "prepare_failed", "timed_out", "out_of_memory",
    "output_limit", "cancelled", "lost",           "error"};

constexpr std::array<std::string_view, 2> kQueueNames{"interactive", "batch"};

inline std::string_view Name(Queue queue) { return kQueueNames[std::to_underlying(queue)]; }
inline std::string_view Name(JobState state) { return kJobStateNames[std::to_underlying(state)]; }
inline std::string_view Name(Outcome outcome) { return kOutcomeNames[std::to_underlying(outcome)]; }

template <typename Enum, size_t kCount>
std::optional<Enum> FindByName(const std::array<std::string_view, kCount>& names,
                               std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

inline std::optional<JobState> ParseJobState(std::string_view name) {
  return FindByName<JobState>(kJobStateNames, name);
}
inline std::optional<Outcome> ParseOutcome(std::string_view name) {
  return FindByName<Outcome>(kOutcomeNames, name);
}

}  // namespace bulkhead
