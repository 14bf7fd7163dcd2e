#include "gate/tree_mirror.h"

#include <unistd.h>

#include <array>

#include "base/escape.h"

namespace bulkhead {

Result<> CopyAttributes(const struct stat& info, const Dir& parent, const std::string& name) {
  const char* const entry = name.c_str();
  const std::array<timespec, 2> times{info.st_atim, info.st_mtim};
  // The owner goes first, because changing it clears set-id bits. A symlink has no mode of its own:
  // fchmodat would change its target's.
  if (fchownat(parent.get(), entry, info.st_uid, info.st_gid, AT_SYMLINK_NOFOLLOW) != 0 ||
      utimensat(parent.get(), entry, times.data(), AT_SYMLINK_NOFOLLOW) != 0 ||
      (!S_ISLNK(info.st_mode) && fchmodat(parent.get(), entry, info.st_mode & ALLPERMS, 0) != 0)) {
    return FailErrno("cannot set the owner, mode and times of {}", Quoted(name));
  }
  return {};
}

Result<> TreeMirror::Enter(const TreeEntry& folder) {
  if (mkdirat(current().get(), folder.name.c_str(), 0700) != 0) {
    return FailErrno("cannot create the folder {}", Quoted(folder.path));
  }
  ASSIGN_OR_RETURN(Dir made, current().OpenDir(folder.name));
  open_.push_back(std::move(made));
  return {};
}

Result<> TreeMirror::Leave(const TreeEntry& folder) {
  open_.pop_back();
  return CopyAttributes(folder.info, current(), folder.name);
}

Result<> TreeMirror::Finish(const Dir& source) const {
  ASSIGN_OR_RETURN(const struct stat info, Stat(source.fd()));
  return CopyAttributes(info, root_, ".");
}

}  // namespace bulkhead
