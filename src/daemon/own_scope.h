// cgroup v2 gives controllers only to a group with no other processes, which a login session's is
// not, and an ordinary user may change only what was delegated. systemd has the remedy for both.
#pragma once

#include <span>

#include "base/result.h"

namespace bulkhead::serve {

// Whether this process has come out of RestartInOwnScope.
bool IsInOwnScope();

// Executes the daemon again, in a delegated scope of the system's manager or, without root, of the
// user's. Returns only to say why there is none to be had.
Error RestartInOwnScope(std::span<char* const> arguments);

}  // namespace bulkhead::serve
