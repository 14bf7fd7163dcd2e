// What a client asks to have run: the body of POST /v1/jobs.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/job_state.h"
#include "model/json.h"
#include "model/limits.h"

namespace bulkhead {

enum class RuntimeClass : uint8_t { kContainer, kGvisor, kMicrovm };

std::string_view Name(RuntimeClass runtime);
Result<RuntimeClass> ParseRuntimeClass(std::string_view name);
Result<Queue> ParseQueue(std::string_view name);

using Variables = std::map<std::string, std::string>;
using Labels = std::map<std::string, std::string>;

constexpr size_t kMaxSteps = 100;
constexpr size_t kMaxLabels = 64;
constexpr uint32_t kMaxRetries = 10;

struct PrepareSpec {
  std::string command;
  std::vector<std::string> inputs;  // Globs. None means the whole input.
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  bool no_cache = false;
  std::vector<std::string> allow;

  bool operator==(const PrepareSpec&) const = default;
};

// An empty string leaves the choice to policy or to the image.
struct JobSpec {
  std::string image;
  std::optional<RuntimeClass> runtime;
  std::string input;                         // "sha256:..." from POST /v1/inputs.
  std::map<std::string, std::string> files;  // By path, laid over the input.
  std::optional<PrepareSpec> prepare;
  std::vector<std::string> steps;
  std::vector<std::string> command;
  Variables env;
  std::string user;  // NAME or UID, and optionally :GROUP or :GID.
  std::string workdir;
  std::vector<std::string> collect;
  bool publish_always = false;
  bool patch = false;  // Publish the changes to /scratch as a patch too.
  bool open_stdin = false;
  bool allow_root = true;  // As far as the policy does.
  uint32_t retries = 0;
  Queue queue = Queue::kInteractive;
  std::optional<std::chrono::milliseconds> queue_timeout;
  Labels labels;
  Limits limits;
  std::vector<std::string> allow;  // See model/host_rule.h.
  std::vector<std::string> services;

  bool operator==(const JobSpec&) const = default;
};

// All the rules that need no knowledge of the server. Each error names its field.
Result<> Validate(const JobSpec& spec);
// Includes Validate.
Result<JobSpec> ParseJobSpec(const json::value& body);
// Leaves out what is at its default, except limits.
json::object ToJson(const JobSpec& spec);

// "sha256:" and 64 lower-case hex digits.
bool IsDigest(std::string_view text);

}  // namespace bulkhead
