#pragma once

#include <memory>

#include "runtime/sandbox.h"
#include "runtime/workshop.h"

namespace bulkhead {

// The `container` class. Its boundary is built in jail/container.cc.
std::unique_ptr<Runtime> MakeContainerRuntime(Workshop workshop, const ClassConfig& config);

}  // namespace bulkhead
