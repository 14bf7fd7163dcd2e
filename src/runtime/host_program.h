// The operator's own programs, such as runsc and QEMU.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead {

struct HostProgram {
  std::string path;
  std::string version;  // The first line that --version prints.
};

// `name` is a path, or is looked for in the system's folders and never in $PATH. An error ends in
// `remedy`. Blocks, for a few seconds at most.
Result<HostProgram> FindHostProgram(const std::string& name, std::string_view remedy,
                                    bool ask_version = true);

}  // namespace bulkhead
