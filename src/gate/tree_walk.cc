#include "gate/tree_walk.h"

#include <algorithm>
#include <vector>

#include "base/escape.h"
#include "gate/cancel.h"
#include "model/units.h"

namespace bulkhead {
namespace {

constexpr uint64_t kMaxListedBytes = 64 * kMiB;

class Walker {
 public:
  Walker(const TreeWalk& walk, const std::atomic<bool>& cancelled)
      : walk_(walk), cancelled_(cancelled) {}

  // `listed_bytes` counts the names that the folders above this one hold in memory.
  Result<> WalkFolder(const Dir& folder, const std::string& prefix, size_t depth,
                      uint64_t listed_bytes) {
    ASSIGN_OR_RETURN(std::vector<std::string> names, List(folder, prefix, listed_bytes));
    if (!names.empty() && depth > kMaxTreeDepth) {
      return Fail(Code::kTooLarge, "the entries of {} are past the limit of {} names in a path",
                  Quoted(prefix), kMaxTreeDepth);
    }
    for (std::string& name : names) {
      std::string path = prefix + name;
      TreeEntry entry{folder, std::move(name), std::move(path), depth};
      RETURN_IF_ERROR(WalkEntry(entry, listed_bytes));
    }
    return {};
  }

 private:
  Result<std::vector<std::string>> List(const Dir& folder, const std::string& prefix,
                                        uint64_t& listed_bytes) {
    std::vector<std::string> names;
    RETURN_IF_ERROR(folder.ForEachName([&](const std::string& name) -> Result<> {
      if (++entries_ > walk_.max_entries) return Fail(Code::kTooLarge, "{}", walk_.too_many);
      listed_bytes += name.size();
      if (listed_bytes > kMaxListedBytes) {
        return Fail(Code::kTooLarge, "the names in {} are past the limit of {}",
                    Quoted("./" + prefix), FormatSize(kMaxListedBytes));
      }
      names.push_back(name);
      return CheckNotCancelled(cancelled_);
    }));
    std::ranges::sort(names);
    return names;
  }

  Result<> WalkEntry(TreeEntry& entry, uint64_t listed_bytes) {
    RETURN_IF_ERROR(CheckNotCancelled(cancelled_));
    if (fstatat(entry.parent.get(), entry.name.c_str(), &entry.info, AT_SYMLINK_NOFOLLOW) != 0) {
      return FailErrno("cannot examine {}", Quoted(entry.path));
    }
    ASSIGN_OR_RETURN(const Descend descend, walk_.visit(entry));
    if (!entry.is_folder() || descend == Descend::kNo) return {};
    ASSIGN_OR_RETURN(const Dir folder, entry.parent.OpenDir(entry.name));
    RETURN_IF_ERROR(WalkFolder(folder, entry.path + '/', entry.depth + 1, listed_bytes));
    return walk_.leave ? walk_.leave(entry) : Result<>();
  }

  const TreeWalk& walk_;
  const std::atomic<bool>& cancelled_;
  uint64_t entries_ = 0;
};

}  // namespace

Result<> WalkTree(const Dir& root, const TreeWalk& walk, const std::atomic<bool>& cancelled) {
  return Walker(walk, cancelled).WalkFolder(root, "", 1, 0);
}

}  // namespace bulkhead
