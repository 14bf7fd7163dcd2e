// Makes one root of an image and a layer over it. Blocks: keep it off the loop.
#pragma once

#include <string_view>

#include "base/dir.h"

namespace bulkhead {

// Builds in `to`, an empty folder on the same mount, what an overlay of the two would show, out of
// hard links. `layer` is as CaptureLayer made it, with its marks under `xattr_prefix`. Its
// /scratch is the job's and is left out. After a failure the caller removes `to`.
Result<> FlattenLayer(const Dir& image, const Dir& layer, std::string_view xattr_prefix,
                      const Dir& to);

}  // namespace bulkhead
