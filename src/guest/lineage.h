// Tells one command's descendants from the rest of a session, in every class and at no cost to a
// start. Each carries the command's number in RLIMIT_RSS, which no kernel enforces and which
// survives fork, exec, setsid and a change of user. This is no boundary: a process that lowers the
// limit and also leaves its parent and its session goes on, within the session's own limits.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "base/result.h"

namespace bulkhead::guest {

// Both are about the calling process.
Result<> JoinLineage(uint32_t command);
std::optional<uint32_t> OwnLineage();

// `leader` is the command's own process, or 0 once that has ended.
void KillLineage(uint32_t command, pid_t leader);

}  // namespace bulkhead::guest
