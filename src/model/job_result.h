// What became of a job. docs/http-api.md describes the JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/result.h"
#include "model/job_spec.h"
#include "model/job_state.h"
#include "model/json.h"

namespace bulkhead {

// How one command ended. Both are empty if Bulkhead stopped it. Death by a signal sets both,
// with the exit code at 128 plus the signal, as a shell would report it.
struct Termination {
  std::optional<int> exit_code;
  std::optional<int> signal;
};

struct StepResult {
  std::vector<std::string> command;
  Termination ended;
  double elapsed_ms = 0;
  double cpu_ms = 0;
};

struct PrepareResult {
  bool cached = false;
  StepResult step;
};

struct Artifact {
  std::string path;
  uint64_t size = 0;
  std::string sha256;  // Hex digits only.
};

struct RejectedEntry {
  std::string path;
  std::string reason;
};

struct PatchResult {
  uint64_t size = 0;
  std::string sha256;
  std::vector<RejectedEntry> rejected;  // Changes that it leaves out.
};

struct LogTotals {
  // What the workload wrote, kept or not.
  uint64_t stdout_bytes = 0;
  uint64_t stderr_bytes = 0;
  uint64_t prepare_bytes = 0;
  uint64_t dropped_bytes = 0;
};

// How often the gateway gave one verdict on one destination.
struct EgressCount {
  std::string host;
  uint16_t port = 0;  // 0 if it is not known, as for a lookup.
  std::string verdict;
  std::string reason;  // Empty if it was allowed, or simply not on the list.
  bool in_prepare = false;
  uint64_t count = 0;
};

struct Usage {
  double cpu_ms = 0;
  uint64_t peak_memory_bytes = 0;
  uint64_t network_bytes = 0;
};

// In milliseconds.
struct Timings {
  double queue = 0;
  double start = 0;
  double stage = 0;
  double prepare = 0;
  double run = 0;
  double stop = 0;
  double import = 0;
  double total = 0;
};

// Why a job is still queued.
struct Waiting {
  std::string_view reason;  // A word for programs.
  std::string message;
};

struct JobResult {
  JobId id;
  TenantId tenant;
  std::string session;  // The one whose sandbox or artifacts it carries, if any.
  uint32_t generation = 1;
  JobState state = JobState::kQueued;
  Queue queue = Queue::kInteractive;
  std::optional<Waiting> waiting;
  std::optional<Outcome> outcome;
  Termination ended;
  std::optional<Error> error;  // Why, whenever the reason is Bulkhead's to tell.
  std::vector<std::string> warnings;
  std::vector<std::string> command;
  std::string input;  // Its digest, if there is one.
  Labels labels;
  int64_t created_at = 0;  // Unix milliseconds.
  std::optional<int64_t> finished_at;
  std::optional<PrepareResult> prepare;
  std::vector<StepResult> steps;
  std::vector<Artifact> artifacts;
  std::vector<RejectedEntry> rejected;
  bool partial = false;
  std::optional<PatchResult> patch;
  LogTotals logs;
  std::vector<EgressCount> egress;
  Usage usage;
  Timings timings;
  json::object record;
};

json::object ToJson(const JobResult& result);

// The exit status of `bulkhead run` and `bulkhead wait` for a finished job.
constexpr int kExitTimedOut = 124;
constexpr int kExitRefused = 125;
constexpr int kExitNotExecutable = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitCancelled = 130;
constexpr int kExitOutOfMemory = 137;
int ExitStatus(Outcome outcome, std::optional<int> exit_code);

}  // namespace bulkhead
