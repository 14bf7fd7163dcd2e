// What a client asks of a session and of its commands. docs/sessions.md describes the JSON.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "model/job_spec.h"

namespace bulkhead {

enum class AtDeadline : uint8_t { kDelete, kPause, kPauseWithoutProcesses };

struct SessionSpec {
  // Its steps run before the session first counts as running, and then its command, if it has one,
  // starts in the background. Its timeout is each command's default.
  JobSpec job;
  std::chrono::milliseconds lifetime = std::chrono::hours(1);
  // It pauses after so long without a client. Empty: never.
  std::optional<std::chrono::milliseconds> idle = std::chrono::minutes(15);
  AtDeadline at_deadline = AtDeadline::kDelete;
  // If not, a paused session lasts for storage.retention.
  bool expires_paused = true;
};

Result<SessionSpec> ParseSessionSpec(const json::value& body);
// ParseSessionSpec reads it back.
json::object ToJson(const SessionSpec& spec);

struct TerminalSize {
  uint16_t columns = 80;
  uint16_t rows = 24;
};

// {"columns": N, "rows": N}
Result<TerminalSize> ParseTerminalSize(const json::value& value);

struct CommandSpec {
  std::vector<std::string> command;
  Variables env;     // Over the session's.
  std::string user;  // As for a job. Empty for the session's.
  // Empty for the session's, from which a relative one counts. "~" begins at the user's home.
  std::string workdir;
  // Empty for the session's limits.timeout, and zero for none. A pause stops the clock.
  std::optional<std::chrono::milliseconds> timeout;
  bool open_stdin = false;
  std::optional<TerminalSize> terminal;  // Its input is always open, and its output is stream 1.
  // Exempt from max_log, though not from max_log_rate, as a terminal always is.
  bool endless = false;
  std::string tag;  // For whoever starts it to know it by.
};

Result<> Validate(const CommandSpec& spec);
// Includes Validate.
Result<CommandSpec> ParseCommandSpec(const json::value& body);

}  // namespace bulkhead
