#include "gate/layers/capture.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <optional>
#include <string_view>

#include "base/escape.h"
#include "gate/regular_file.h"
#include "gate/tree_mirror.h"
#include "gate/tree_walk.h"

namespace bulkhead {
namespace {

constexpr std::array<std::string_view, 6> kLeftOutAtTop{"proc", "dev",   "sys",
                                                        "tmp",  "input", "output"};
// While the copy runs, this folder of the layer has a link to each file with several names, called
// by its source's inode number. That costs no memory, and being left out its name cannot clash.
constexpr const char* kLinkIndex = "tmp";

bool IsLeftOut(const TreeEntry& entry) {
  if (entry.depth == 1 && std::ranges::count(kLeftOutAtTop, entry.name) > 0) return true;
  const mode_t mode = entry.info.st_mode;
  const bool is_whiteout = S_ISCHR(mode) && entry.info.st_rdev == 0;
  return !S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode) && !is_whiteout;
}

class LayerCopier {
 public:
  LayerCopier(const CaptureRequest& request, const Dir& to)
      : request_(request), to_(to), mirror_(to) {}

  Result<uint64_t> Run(const std::atomic<bool>& cancelled) {
    ASSIGN_OR_RETURN(link_index_, to_.MakeDirs(kLinkIndex));
    const TreeWalk walk{.visit = [this](const TreeEntry& entry) { return Visit(entry); },
                        .leave = [this](const TreeEntry& folder) { return LeaveFolder(folder); }};
    RETURN_IF_ERROR(WalkTree(*request_.upper, walk, cancelled));
    RETURN_IF_ERROR(to_.RemoveTree(kLinkIndex));
    RETURN_IF_ERROR(CountBlocks("."));
    RETURN_IF_ERROR(mirror_.Finish(*request_.upper));
    return bytes_on_disk_;
  }

 private:
  Result<Descend> Visit(const TreeEntry& entry) {
    if (IsLeftOut(entry)) return Descend::kNo;
    const Result<> copied = entry.is_folder() ? EnterFolder(entry) : CopyOrLink(entry);
    if (!copied) return Within(Quoted(entry.path), copied.error());
    return Descend::kYes;
  }

  Result<> EnterFolder(const TreeEntry& folder) {
    ASSIGN_OR_RETURN(const Dir source, folder.parent.OpenDir(folder.name));
    RETURN_IF_ERROR(mirror_.Enter(folder));
    ASSIGN_OR_RETURN(const auto opaque, ReadMark(source.fd(), "opaque"));
    if (opaque) {
      ASSIGN_OR_RETURN(const bool hides, MayHideLowerFolder(folder));
      if (hides) RETURN_IF_ERROR(MarkCurrentFolder("opaque", *opaque));
    }
    ASSIGN_OR_RETURN(const auto redirect, ReadMark(source.fd(), "redirect"));
    if (!redirect) return {};
    if (!outermost_redirect_) outermost_redirect_ = folder.depth;
    return MarkCurrentFolder("redirect", *redirect);
  }

  Result<> LeaveFolder(const TreeEntry& folder) {
    if (outermost_redirect_ == folder.depth) outermost_redirect_.reset();
    RETURN_IF_ERROR(CountBlocks("."));
    return mirror_.Leave(folder);
  }

  Result<bool> MayHideLowerFolder(const TreeEntry& folder) const {
    // Below a renamed folder, the lower layers know this one by another path.
    if (outermost_redirect_) return true;
    for (const Dir* lower : request_.lowers) {
      const Result<Fd> found = lower->OpenBeneath(folder.path, O_PATH | O_DIRECTORY);
      if (found) return true;
      const int reason = found.error().system_error;
      if (reason != ENOENT && reason != ENOTDIR && reason != ELOOP) return Failure(found.error());
    }
    return false;
  }

  Result<> CopyOrLink(const TreeEntry& entry) {
    // The kernel links whiteouts together up to its filesystem's limit, which leaves no room for
    // the index's link. They work just as well apart.
    if (entry.info.st_nlink == 1 || S_ISCHR(entry.info.st_mode)) return Copy(entry);
    const std::string inode = std::to_string(entry.info.st_ino);
    const int parent = mirror_.current().get();
    if (linkat(link_index_.get(), inode.c_str(), parent, entry.name.c_str(), 0) == 0) return {};
    if (errno != ENOENT) return FailErrno("cannot make a hard link");
    RETURN_IF_ERROR(Copy(entry));
    return Checked(linkat(parent, entry.name.c_str(), link_index_.get(), inode.c_str(), 0),
                   "cannot make a hard link");
  }

  Result<> Copy(const TreeEntry& entry) {
    RETURN_IF_ERROR(Recreate(entry));
    RETURN_IF_ERROR(CountBlocks(entry.name));
    return CopyAttributes(entry.info, mirror_.current(), entry.name);
  }

  Result<> Recreate(const TreeEntry& entry) const {
    const Dir& parent = mirror_.current();
    if (S_ISCHR(entry.info.st_mode)) {
      return Checked(mknodat(parent.get(), entry.name.c_str(), S_IFCHR, 0),
                     "cannot make a whiteout");
    }
    if (S_ISLNK(entry.info.st_mode)) {
      ASSIGN_OR_RETURN(const std::string target, entry.parent.ReadLink(entry.name));
      return Checked(symlinkat(target.c_str(), parent.get(), entry.name.c_str()),
                     "cannot make a symlink");
    }
    ASSIGN_OR_RETURN(const Fd from, OpenRegular(entry.parent, entry.name,
                                                static_cast<uint64_t>(entry.info.st_size)));
    // Such a file's content is still in a lower layer, and its copy would read as zeros.
    ASSIGN_OR_RETURN(const auto metacopy, ReadMark(from, "metacopy"));
    if (metacopy) return Fail(Code::kInternal, "the overlay must be mounted with metacopy=off");
    ASSIGN_OR_RETURN(const Fd to, parent.OpenBeneath(entry.name, O_WRONLY | O_CREAT | O_EXCL));
    return CopySparse(from, to);
  }

  Result<std::optional<std::string>> ReadMark(const Fd& file, const char* mark) const {
    const std::string name = request_.xattr_prefix + mark;
    std::array<char, PATH_MAX> value;
    const ssize_t length = fgetxattr(file.get(), name.c_str(), value.data(), value.size());
    if (length >= 0) return std::string(value.data(), static_cast<size_t>(length));
    // Before Linux 6.6 a tmpfs has no user attributes, so an overlay on it sets no marks.
    if (errno == ENODATA || errno == EOPNOTSUPP) return std::nullopt;
    return FailErrno("cannot read the attribute {}", name);
  }

  Result<> MarkCurrentFolder(const char* mark, const std::string& value) const {
    const std::string& kept = request_.kept_xattr_prefix;
    const std::string name = (kept.empty() ? request_.xattr_prefix : kept) + mark;
    if (fsetxattr(mirror_.current().get(), name.c_str(), value.data(), value.size(), 0) != 0) {
      return FailErrno("cannot set the attribute {} in the state folder", name);
    }
    return {};
  }

  Result<> CountBlocks(const std::string& name) {
    struct stat info{};
    RETURN_IF_ERROR(
        Checked(fstatat(mirror_.current().get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW),
                "cannot examine a copy"));
    bytes_on_disk_ += static_cast<uint64_t>(info.st_blocks) * S_BLKSIZE;
    return {};
  }

  const CaptureRequest& request_;
  const Dir& to_;
  TreeMirror mirror_;
  Dir link_index_;
  std::optional<size_t> outermost_redirect_;  // Its depth, while the walk is inside it.
  uint64_t bytes_on_disk_ = 0;
};

}  // namespace

Result<uint64_t> CaptureLayer(const CaptureRequest& request, const Dir& to,
                              const std::atomic<bool>& cancelled) {
  Result<uint64_t> size = LayerCopier(request, to).Run(cancelled);
  if (!size) return Within("cannot keep the dependency step's changes", size.error());
  return size;
}

}  // namespace bulkhead
