#pragma once

#include "base/result.h"

namespace bulkhead {

// Whether KVM can run an ordinary guest here, or why not. Takes a few milliseconds.
Result<> ProbeKvm();

}  // namespace bulkhead
