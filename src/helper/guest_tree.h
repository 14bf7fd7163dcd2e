#pragma once

#include "base/dir.h"
#include "wire/helper_protocol.h"

namespace bulkhead::helper {

// Builds what a wire/tree_stream.h describes in `target`, an empty folder. Only the limits on
// entries, depth and bytes apply: the stream is not compressed.
Result<> UnpackGuestTree(const Fd& stream, const Dir& target, const wire::UnpackLimits& limits);

}  // namespace bulkhead::helper
