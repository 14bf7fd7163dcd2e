#pragma once

#include "config/config.h"
#include "runtime/host_program.h"

namespace bulkhead {

// Refuses a build that is too old, by name. Blocks.
Result<HostProgram> FindRunsc(const GvisorConfig& config);

// `version` is the first line of `runsc --version`.
Result<> CheckRunscVersion(std::string_view version);

}  // namespace bulkhead
