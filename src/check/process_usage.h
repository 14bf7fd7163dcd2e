#pragma once

#include <sys/types.h>

#include <string_view>

#include "base/result.h"

namespace bulkhead::check {

// `label` begins a line of /proc/PID/status, as "VmRSS:" does.
Result<uint64_t> MemoryBytesOf(pid_t pid, std::string_view label);
Result<size_t> CountDescriptorsOf(pid_t pid);

}  // namespace bulkhead::check
