#pragma once

#include "jail/cell.h"

namespace bulkhead::jail {

// Runs mkfs.erofs in the cell, with the tree read-only and the new file's folder as all that it can
// reach. Gives up when `asker` closes.
Result<> MakeErofs(Cell& cell, const wire::MakeErofs& order, const Fd& asker);

}  // namespace bulkhead::jail
