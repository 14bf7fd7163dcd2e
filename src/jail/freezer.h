#pragma once

#include "base/dir.h"

namespace bulkhead::jail {

// Returns once every process at or below a v2 cgroup is frozen, or none is. They cannot tell,
// cannot undo it, and can still be killed. After a failure none is frozen.
Result<> SetFrozen(const Dir& group, bool frozen);

}  // namespace bulkhead::jail
