#pragma once

#include "base/result.h"

namespace bulkhead::inspect {

// Confines the calling process, which must have one thread, to the system calls that inspecting
// needs. Every other fails with ENOSYS. There is no way back.
// Only `with_folders` can it open anything, which takes the jail's read-only mounts to be safe.
Result<> InstallSyscallFilter(bool with_folders);

}  // namespace bulkhead::inspect
