#pragma once

#include "base/dir.h"

namespace bulkhead {

// Makes a tree that we have just written durable: each file and folder of a small tree on its own,
// a larger tree with its whole filesystem. It follows no symlink and opens no special file.
// The tree's own name is not covered: sync its parent once it has been moved into place.
Result<> SyncTree(const Dir& tree);

}  // namespace bulkhead
