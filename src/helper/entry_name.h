// The names in an archive.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wire/helper_protocol.h"

namespace bulkhead::helper {

// A zip's name as UTF-8 with "/" between its parts. One that is not UTF-8 is read as CP437.
std::string DecodeZipName(std::string_view stored);

// The parts of a path that are neither empty nor ".".
std::vector<std::string> SplitPath(std::string_view path);

// SplitPath for the name of an entry, which is kInvalid if it could point outside the tree.
// A root's names may begin with "/". No parts at all means the tree's own folder.
Result<std::vector<std::string>> ParseEntryName(std::string_view name, wire::TreeKind kind);

}  // namespace bulkhead::helper
