// Copying files and folders between this machine and a session, by the rules of `docker cp`.
#pragma once

#include <string>

#include "cli/client.h"

namespace bulkhead::cli {

struct CopyPlan {
  std::string session;
  std::string user;  // Inside. Empty for the session's.
  std::string source;
  std::string destination;
  bool follows_source = false;  // If the source itself is a symlink.
  // A sandbox can show far more than its disk holds, so what comes out has limits.
  uint64_t max_bytes = 0;
  uint64_t max_entries = 0;
};

// Deeper folders are refused, either way.
constexpr size_t kMaxCopyDepth = 200;

Result<> CopyIn(Client& client, const CopyPlan& plan);
// Writes only regular files and folders, all of them below the destination, and none through a
// symlink. Anything else is skipped with a warning.
Result<> CopyOut(Client& client, const CopyPlan& plan);

// "/v1/sessions/ID/files", `action`, and the query for `path`.
std::string FileRoute(const CopyPlan& plan, std::string_view action, std::string_view path);

// What a copy of `path` is called inside a folder. Empty if `path` stands for a folder's content,
// as "src/." does.
std::string_view NameOfCopy(std::string_view path);

}  // namespace bulkhead::cli
