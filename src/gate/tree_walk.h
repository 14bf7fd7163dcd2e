// Walks an untrusted tree through descriptors. It never follows a symlink.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "base/dir.h"

namespace bulkhead {

// Names in one path. Each level costs a descriptor and a stack frame.
constexpr size_t kMaxTreeDepth = 256;

// Valid during its visit, and for a folder until it has been left.
struct TreeEntry {
  const Dir& parent;
  std::string name;
  std::string path;  // From the root of the walk.
  size_t depth = 0;  // 1 for the root's own entries.
  struct stat info{};

  bool is_folder() const { return S_ISDIR(info.st_mode); }
};

enum class Descend : bool { kNo, kYes };

struct TreeWalk {
  // Sees a folder before its contents, and each folder's names in byte order. The answer counts
  // for folders only.
  std::function<Result<Descend>(const TreeEntry&)> visit;
  // Optional. Sees each folder that was entered, after its contents.
  std::function<Result<>(const TreeEntry&)> leave;
  // Names are counted as they are listed, so a huge folder is refused without being read whole.
  uint64_t max_entries = UINT64_MAX;
  std::string too_many;  // The error's sentence past max_entries.
};

// Stops at the first error. An entry deeper than kMaxTreeDepth, too many entries, or over 64 MiB of
// names to sort at once is kTooLarge.
Result<> WalkTree(const Dir& root, const TreeWalk& walk, const std::atomic<bool>& cancelled);

}  // namespace bulkhead
