// Clearing up after a jail or a keeper that could not do so itself. All of it is safe to repeat,
// and to run while the owner is still at the same work.
#pragma once

#include <string>

#include "base/fd.h"

namespace bulkhead::jail {

// Kills every process in an instance's recorded cgroups, and removes them and its folder. With
// `cell`, only that one's cgroups and disk. Keeps trying for as long as a process remains, unless
// the socket `asker` closes first.
Result<> Sweep(const std::string& instance, const std::string& cell, const Fd& asker);

}  // namespace bulkhead::jail
