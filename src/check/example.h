#pragma once

#include "base/dir.h"

namespace bulkhead::check {

// Writes the copy of examples/reconcile that is built into the program.
Result<> WriteExample(const Dir& folder);

}  // namespace bulkhead::check
