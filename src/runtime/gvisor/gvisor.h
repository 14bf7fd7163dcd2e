#pragma once

#include <memory>

#include "runtime/sandbox.h"
#include "runtime/workshop.h"

namespace bulkhead {

// The `gvisor` class. Its boundary is built in jail/gvisor.cc.
std::unique_ptr<Runtime> MakeGvisorRuntime(Workshop workshop, const GvisorConfig& config);

}  // namespace bulkhead
