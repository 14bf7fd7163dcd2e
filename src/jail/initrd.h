#pragma once

#include "base/dir.h"

namespace bulkhead::jail {

// A cpio archive in memory: the agent as /init, and in /modules those that it has to load, named
// so that they sort in the order of the kernel folder's modules/order.
Result<Fd> MakeInitrd(const Fd& agent, const Dir& kernel_folder);

}  // namespace bulkhead::jail
