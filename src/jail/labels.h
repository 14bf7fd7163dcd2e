#pragma once

#include "wire/jail_protocol.h"

namespace bulkhead::jail {

// Has the kernel apply the labels at this process's next exec, which fails if it cannot.
Result<> ApplyAtExec(const wire::SecurityLabels& labels);

}  // namespace bulkhead::jail
