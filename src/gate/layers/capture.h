// Turns what a dependency step changed into a layer. Blocks: keep it off the loop.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "base/dir.h"

namespace bulkhead {

// The folders are borrowed, and no process of the sandbox may be alive.
struct CaptureRequest {
  const Dir* upper = nullptr;      // Of an overlay mounted with metacopy=off.
  std::vector<const Dir*> lowers;  // The root of each layer that the step saw, in any order.
  std::string xattr_prefix = "trusted.overlay.";  // "user.overlay." for a rootless mount.
  std::string kept_xattr_prefix;                  // For the copy, if it is to have another.
};

// Copies the upper folder into `to`, an empty folder on any filesystem, so that it works as a lower
// layer. Returns the bytes that it takes on disk. Does not sync. After a failure the caller removes
// `to`.
//
// Kept: owners, modes, times, symlinks, hard links, holes, whiteouts, and the `opaque` and
// `redirect` attributes. Left out: other attributes, FIFOs, sockets, devices, and the top-level
// proc, dev, sys, tmp, input and output. A tree deeper than kMaxTreeDepth is kTooLarge.
//
// The kernel marks new folders opaque even where they hide nothing, and the layer may come to lie
// over more of the input than the step saw. So a folder stays opaque only if one of `lowers` has a
// folder at its path, or if it is below a renamed folder.
Result<uint64_t> CaptureLayer(const CaptureRequest& request, const Dir& to,
                              const std::atomic<bool>& cancelled);

}  // namespace bulkhead
