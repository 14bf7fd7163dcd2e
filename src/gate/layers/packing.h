#pragma once

#include <atomic>
#include <cstdint>

#include "base/dir.h"

namespace bulkhead {

// mkfs.erofs reaches each entry by its whole path, which the kernel bounds.
constexpr size_t kMaxPackedPathBytes = 4000;

// About what a tree will take once it is packed for a microVM, where its holes are filled.
// kTooLarge if it has a path that cannot be packed. Blocks.
Result<uint64_t> MeasureForPacking(const Dir& tree, const std::atomic<bool>& cancelled);

}  // namespace bulkhead
