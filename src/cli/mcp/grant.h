// All that the server's flags let the model do. No argument of a tool reaches the daemon as a
// class, a limit, a user or a network rule: those come from here alone.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "cli/mcp/host_folders.h"
#include "cli/options.h"
#include "model/limits.h"

namespace bulkhead::cli::mcp {

struct Grant {
  HostFolders folders;
  json::object sandbox;             // The fields of every job and session.
  json::object prepare;             // Those of every dependency step.
  json::object session;             // What only a session has.
  std::vector<std::string> images;  // The first is the default. With none, the tenant's is used.
  bool allow_root = false;
  Limits limits;  // With the usual defaults, whatever the tenant's are.
  uint64_t max_sessions = 4;
  uint64_t max_result = 32 * kKiB;

  // For the model.
  std::string Describe() const;
};

Result<Grant> ParseGrant(const Arguments& arguments);

}  // namespace bulkhead::cli::mcp
