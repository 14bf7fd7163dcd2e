#pragma once

#include "config/config.h"
#include "runtime/host_program.h"

namespace bulkhead {

// What the microvm class needs of the host.
struct MicrovmInstallation {
  HostProgram vmm;
  std::string kernel_version;
};

// Blocks. An error names what is missing, and the remedy.
Result<MicrovmInstallation> FindMicrovmInstallation(const MicrovmConfig& config);

}  // namespace bulkhead
