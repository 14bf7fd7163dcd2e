#include "store/sync_tree.h"

#include <unistd.h>

#include <vector>

namespace bulkhead {
namespace {

// Past this, one flush for each entry costs more than waiting for other writers' data too.
constexpr size_t kMaxEntriesSyncedSingly = 64;

// Opens the files and folders below `folder`, each entry of any kind spending one of `budget`.
Result<> OpenEntries(const Dir& folder, size_t& budget, std::vector<Fd>& opened) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder.List(budget));
  budget -= names.size();
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const struct stat info, folder.StatEntry(name));
    if (S_ISDIR(info.st_mode)) {
      ASSIGN_OR_RETURN(const Dir child, folder.OpenDir(name));
      RETURN_IF_ERROR(OpenEntries(child, budget, opened));
    } else if (!S_ISREG(info.st_mode)) {
      continue;
    }
    ASSIGN_OR_RETURN(Fd entry, folder.OpenBeneath(name, O_RDONLY | O_NONBLOCK));
    opened.push_back(std::move(entry));
  }
  return {};
}

}  // namespace

Result<> SyncTree(const Dir& tree) {
  size_t budget = kMaxEntriesSyncedSingly;
  std::vector<Fd> entries;
  // This also covers a tree with an entry whose mode keeps us from opening it.
  if (!OpenEntries(tree, budget, entries)) {
    return Checked(syncfs(tree.get()), "cannot sync a filesystem");
  }
  // Starting all writes first lets one journal commit serve every file. fsync reports any failure.
  for (const Fd& entry : entries) sync_file_range(entry.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  for (const Fd& entry : entries) {
    RETURN_IF_ERROR(Checked(fsync(entry.get()), "cannot sync a file"));
  }
  return tree.Sync();
}

}  // namespace bulkhead
