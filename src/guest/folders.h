// Folders by their paths. Dir will not do in the agent, since gVisor has no openat2.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace bulkhead::guest {

// In byte order, without "." and "..".
Result<std::vector<std::string>> NamesIn(const std::string& folder);
std::string Join(const std::string& folder, const std::string& name);
Result<> MakeParents(const std::string& path);
// With all below it, following no symlink at or below `path`. An absent one is no error.
Result<> RemoveTree(const std::string& path);

}  // namespace bulkhead::guest
