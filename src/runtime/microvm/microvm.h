#pragma once

#include <memory>

#include "runtime/sandbox.h"
#include "runtime/workshop.h"

namespace bulkhead {

// The `microvm` class. Its boundary is built in jail/microvm.cc.
std::unique_ptr<Runtime> MakeMicrovmRuntime(Workshop workshop, const MicrovmConfig& config);

}  // namespace bulkhead
