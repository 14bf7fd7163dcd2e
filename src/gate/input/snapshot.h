// Work on an unpacked input or image that nothing changes meanwhile. Blocks: keep it off the loop.
//
// A selection is every entry that GlobSelects, with the folders that lead to it; no globs select
// everything. Paths count from the folder given, so for an input pass its `scratch`. An entry that
// is not a file, a folder or a symlink is kInvalid, selected or not.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/dir.h"

namespace bulkhead {

enum class DigestCovers : uint8_t {
  kExecutableBits,  // For inputs.
  kModesAndOwners,  // For images.
};

struct TreeDigest {
  std::string sha256;    // Hex digits only.
  uint64_t bytes = 0;    // Apparent sizes of the files, each hard link counted.
  uint64_t entries = 0;  // Folders too, but not the root.
  std::vector<std::string> unmatched_globs;
};

// Digests a selection's paths, kinds, link targets and contents, and never its times.
Result<TreeDigest> DigestTree(const Dir& root, DigestCovers covers,
                              std::span<const std::string> globs,
                              const std::atomic<bool>& cancelled);

// Builds a selection out of hard links in `to`, an empty folder on the same mount. Folders keep
// their owners, modes and times, and `to` takes those of `from`. After a failure the caller removes
// `to`.
Result<> LinkSelection(const Dir& from, std::span<const std::string> globs, const Dir& to,
                       const std::atomic<bool>& cancelled);

}  // namespace bulkhead
