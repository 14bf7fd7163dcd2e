// Writes what a sandbox changed in /scratch as a patch for `git apply`. docs/patches.md describes
// it. Blocks: keep it off the loop.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/dir.h"
#include "model/job_result.h"

namespace bulkhead {

// Of /scratch, changed or not.
constexpr uint64_t kMaxPatchedEntries = 2'000'000;

// The folders are borrowed, and no process may change them meanwhile. One that is not open is
// empty.
struct PatchRequest {
  const Dir& before;
  const Dir& after;
  uint64_t max_output = 0;  // For the patch, and for its binary content before compression.
  uint64_t max_files = 0;   // Rejected entries count too.
  // What the artifacts have taken of the two.
  uint64_t used_bytes = 0;
  uint64_t used_files = 0;
};

// Reads no more than a few times the size of `before` and max_output. kTooLarge means that the
// changes are past a limit. Does not sync `out`, which holds part of a patch after a failure.
Result<PatchResult> WritePatch(const PatchRequest& request, const Fd& out,
                               const std::atomic<bool>& cancelled);

}  // namespace bulkhead
