#pragma once

#include <string>

namespace bulkhead::jail {

// The config.json with which runsc starts the agent, in a root with nothing else in it.
std::string GvisorSpec();

}  // namespace bulkhead::jail
