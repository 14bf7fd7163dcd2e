// One file's part of a patch.
#pragma once

#include <cstdint>
#include <string>

#include "gate/patch/blob.h"
#include "gate/patch/patch_file.h"

namespace bulkhead {

// Text past either of these is patched as a binary file is, which takes no memory.
constexpr uint64_t kMaxTextBytes = 8 << 20;
constexpr size_t kMaxTextLines = 250'000;

struct FileChange {
  const std::string& path;
  const Blob& before;
  const Blob& after;
  bool same_content = false;  // Only the mode has changed.
};

// `effort` is as for UnifiedHunks.
Result<> AppendFilePatch(const FileChange& change, PatchFile& out, int64_t& effort);

}  // namespace bulkhead
