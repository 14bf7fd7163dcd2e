#pragma once

#include <memory>

#include "runtime/jail_client.h"
#include "runtime/sandbox.h"

namespace bulkhead {

// The `container` class. Its boundary is built in jail/container.cc.
std::unique_ptr<Runtime> MakeContainerRuntime(const Executor& loop, JailClient& jail);

}  // namespace bulkhead
