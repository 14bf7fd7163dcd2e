// Git's binary patches, in constant memory.
#pragma once

#include "gate/patch/blob.h"
#include "gate/patch/patch_file.h"

namespace bulkhead {

// Appends what follows the `index` line. It is a delta if `after` has a common start or end with
// `before`, or blocks in the same place. There is no hunk for the way back.
Result<> AppendBinaryHunk(const Blob& before, const Blob& after, PatchFile& out);

}  // namespace bulkhead
