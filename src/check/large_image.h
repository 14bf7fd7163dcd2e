// An OCI layout of any size, with files that compress about as well as programs do.
#pragma once

#include <cstdint>
#include <string>

#include "check/workspace.h"

namespace bulkhead::check {

constexpr const char* kLargeImageTag = "large";

// Lays `bytes` of files over the folder `root`, in gzip layers. Gives the layout's path. Needs gzip
// and sha256sum.
Result<std::string> WriteLargeImage(const Workspace& workspace, const std::string& root,
                                    uint64_t bytes);

}  // namespace bulkhead::check
