// What makes a session an E2B sandbox. It is stored in Session::notes.
#pragma once

#include <string>
#include <string_view>

#include "api/e2b/network_rules.h"
#include "service/session.h"

namespace bulkhead::api::e2b {

// The tokens that one API key has been given for a sandbox. They end with that key.
struct Grant {
  std::string key_id;
  std::string access_token;
  std::string traffic_token;
};

struct Notes {
  std::vector<Grant> grants;
  std::string template_name;
  Variables metadata;
  NetworkRules network;
  bool public_ports = true;
  std::string masked_host;           // For ServePort.
  uint64_t auto_resume_seconds = 0;  // The lifetime that traffic resumes it for, if any.
  std::string idempotency_key;
  std::string request_hash;

  static Notes Of(const Session& session);
  json::object ToJson() const;
  void IssueTokens(std::string key_id);
  // Null for none.
  const Grant* GrantOf(std::string_view key_id) const;
};

// None for a session of the native API.
std::vector<Grant> GrantsOf(const Session& session);
// One that E2B clients can see.
bool IsSandbox(const Session& session);
bool HasIdempotencyKey(const Session& session, std::string_view key);

// Empty if it has none.
std::string_view SnapshotName(const Session& snapshot);
json::object SnapshotNotes(std::string_view name);

}  // namespace bulkhead::api::e2b
