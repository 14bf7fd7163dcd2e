// What the adapter remembers between requests, and forgets at a restart.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "api/e2b/signatures.h"
#include "service/session_files.h"
#include "service/sessions.h"

namespace bulkhead::api::e2b {

// For clients that poll.
struct Watcher {
  SessionFiles::Running task;
  bool includes_entries = false;
  JobId boot;  // As Session::last_job.
  Semaphore polling{1};
};

struct Sample {
  int64_t taken_at = 0;  // Unix milliseconds.
  SessionGauges gauges;
  double cpu_percent = 0;
};

struct SandboxMemory {
  std::map<std::string, std::shared_ptr<Watcher>> watchers;
  std::deque<Sample> samples;
  Semaphore noting{1};  // Held from reading the session's notes until they are replaced.
};

class Memory {
 public:
  explicit Memory(Executor loop) : loop_(std::move(loop)) {}

  // Made on first use, and dropped when the session ends.
  std::shared_ptr<SandboxMemory> Of(const Sessions::Ref& session);

  SearchBudget searches;
  // Open requests for ports that came without a token.
  std::map<TenantId, size_t> strangers;
  // The idempotency keys of creations that are under way.
  std::set<std::pair<TenantId, std::string>> creating;

 private:
  Task<> DropAtEnd(Sessions::Ref session);

  Executor loop_;
  std::map<SessionId, std::shared_ptr<SandboxMemory>> sandboxes_;
};

}  // namespace bulkhead::api::e2b
