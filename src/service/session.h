// A sandbox that outlives its commands, or a snapshot of one's files. Only Sessions changes it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "service/live_session.h"

namespace bulkhead {

using SessionId = Id<struct SessionKind>;

enum class SessionState : uint8_t { kStarting, kRunning, kPaused, kEnded };
enum class PauseReason : uint8_t { kAsked, kIdle, kDeadline, kRestart, kLost, kOutOfMemory };

struct Session {
  SessionId id;
  TenantId tenant;
  bool is_snapshot = false;  // It is paused for good, and has no deadline.
  SessionSpec spec;
  SessionId origin;  // The session or snapshot that it was copied from.
  // Stored for whoever made it. A copy starts without them.
  json::object notes;
  // If set, the part of spec.job.allow that is in force.
  std::optional<std::vector<std::string>> narrowed;
  // Unix milliseconds.
  int64_t created_at = 0;
  int64_t deadline = 0;
  int64_t paused_at = 0;

  SessionState state = SessionState::kStarting;
  PauseReason pause_reason = PauseReason::kAsked;
  std::optional<Error> error;  // Why it ended or lost its processes.
  std::vector<std::string> warnings;
  // Notified when its state or deadline changes.
  std::shared_ptr<Signal> changed = std::make_shared<Signal>();

  // Each sandbox that it has is a job's, and so is admitted, recorded and stopped like any other.
  JobId last_job;
  bool has_run = false;  // Its disk holds something.
  // Both are null while it has no sandbox.
  std::shared_ptr<Job> job;
  std::shared_ptr<LiveSession> live;

  // What lies below its disk.
  std::shared_ptr<const Rootfs> rootfs;
  std::string image_digest;
  std::shared_ptr<const Input> input;
  std::shared_ptr<OwnedFolder> layer;
  Tenants::Claim stored;  // Its disk, while no job's reservation covers it.
  uint64_t stored_bytes = 0;
  size_t record_bytes = 0;  // About what the daemon holds of it in memory.

  Result<> waking;  // Of its latest start.
  Semaphore changing{1};
  size_t uses = 0;
  Clock::time_point last_used = Clock::now();
  uint32_t next_command = 1;
  bool doomed = false;
  std::shared_ptr<void> interpreter;  // The API's code contexts. A copy starts without them.
};

// docs/sessions.md describes it.
json::object ToJson(const Session& session);
// Why a session that is paused is, and what has become of its processes.
std::string DescribePause(const Session& session);

SessionRecord ToRecord(const Session& session);
// It is paused, and has none of what lies below its disk. `layer` gets that one's path.
Result<std::shared_ptr<Session>> RestoreSession(const SessionRecord& record, std::string& layer);

}  // namespace bulkhead
