// Where things really are in an image. A folder in a layer hides a link of the same path in the
// image, so a layer must be written at real paths: relative to the root, with no link in them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/dir.h"

namespace bulkhead {

// The real path of a folder, which need not exist yet; "." for the root. Nothing if the way leads
// through a file or a loop, or ends in a place that the jail provides, such as /tmp.
std::optional<std::string> RealFolderPath(const Dir& image, std::string_view path);

// Whether a real path could be handed to a user: not /, /bin and the like, nor the jail's.
bool SuitsHome(std::string_view real_path);

// The real path of `home` if that is a suitable folder that `uid` owns already.
std::optional<std::string> OwnedHomePath(const Dir& image, std::string_view home, uint32_t uid);

}  // namespace bulkhead
