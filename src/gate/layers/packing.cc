#include "gate/layers/packing.h"

#include "base/escape.h"
#include "gate/tree_walk.h"

namespace bulkhead {

Result<uint64_t> MeasureForPacking(const Dir& tree, const std::atomic<bool>& cancelled) {
  constexpr uint64_t kEntryBytes = 512;
  uint64_t bytes = 0;
  const auto visit = [&](const TreeEntry& entry) -> Result<Descend> {
    if (entry.path.size() > kMaxPackedPathBytes) {
      return Fail(Code::kTooLarge,
                  "the path {} is longer than the {} bytes that a microVM can take",
                  Quoted(entry.path), kMaxPackedPathBytes);
    }
    bytes += kEntryBytes;
    if (S_ISREG(entry.info.st_mode)) {
      bytes += static_cast<uint64_t>(entry.info.st_size) / entry.info.st_nlink;
    }
    return Descend::kYes;
  };
  RETURN_IF_ERROR(WalkTree(tree, {.visit = visit}, cancelled));
  return bytes;
}

}  // namespace bulkhead
