// Starting without root, in the reduced profile of docs/rootless.md.
#pragma once

#include <span>

#include "daemon/options.h"

namespace bulkhead::serve {

// Does nothing for root. For any other user, comes by a delegated cgroup, which may restart the
// daemon, and enters a user namespace in which that user is root: only there can the jail mount,
// and the daemon read and remove files of any mode. The process must have no threads yet.
// An error names what the host lacks, and the remedy.
Result<> EnterProfile(const Options& options, std::span<char* const> arguments);

}  // namespace bulkhead::serve
