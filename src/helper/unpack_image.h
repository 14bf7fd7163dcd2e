// Turns an image, in whichever form it comes, into a root.
#pragma once

#include "base/dir.h"
#include "wire/helper_protocol.h"

namespace bulkhead::helper {

// Fills `target` as wire/helper_protocol.h describes for kImage. A layered image is described only
// once every digest has matched. Otherwise as Unpack.
Result<> UnpackImage(const Fd& archive_file, const Dir& target, const wire::UnpackRequest& request);

}  // namespace bulkhead::helper
