#pragma once

#include "base/result.h"

namespace bulkhead::helper {

// Confines the calling process, which must have one thread, to the system calls that unpacking
// needs. Every other fails with ENOSYS. There is no way back.
// `with_special_files` adds what UnpackGuestTree needs.
Result<> InstallSyscallFilter(bool with_special_files = false, bool with_removal = false);

}  // namespace bulkhead::helper
