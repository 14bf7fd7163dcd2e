// What macOS adds to an archive to carry Finder data. It is no part of the project.
#pragma once

#include <span>
#include <string>

#include "base/fd.h"

namespace bulkhead::helper {

bool IsInMacMetadataFolder(std::span<const std::string> parts);

// Goes by the content too: an ordinary file may have a name that begins with "._".
Result<bool> IsAppleDouble(std::string_view name, const Fd& file);

}  // namespace bulkhead::helper
