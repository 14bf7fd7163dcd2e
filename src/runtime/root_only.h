#pragma once

#include <memory>
#include <string>

#include "runtime/sandbox.h"
#include "runtime/workshop.h"

namespace bulkhead {

// Stands in for a class that needs root, when there is none. Each of its sandboxes fails to start
// and says so, whatever else the host lacks for that class.
std::unique_ptr<Runtime> MakeRootOnlyRuntime(std::string name, Workshop workshop);

}  // namespace bulkhead
