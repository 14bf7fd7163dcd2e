#include "gate/layers/flatten.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/escape.h"
#include "gate/tree_mirror.h"

namespace bulkhead {
namespace {

Result<std::vector<std::string>> NamesIn(const Dir& folder) {
  if (!folder) return std::vector<std::string>();
  return folder.List();
}

// Closed if there is no folder at `path`, or the way leads through a symlink.
Result<Dir> FolderAt(const Dir& parent, const std::string& path) {
  if (!parent) return Dir();
  Result<Dir> folder = parent.OpenDir(path);
  const int reason = folder ? 0 : folder.error().system_error;
  if (reason == ENOENT || reason == ENOTDIR || reason == ELOOP) return Dir();
  return folder;
}

class Flattener {
 public:
  Flattener(const Dir& image, std::string_view xattr_prefix)
      : image_(image), xattr_prefix_(xattr_prefix) {}

  // `upper` or `lower` may be closed.
  Result<> Merge(const Dir& upper, const Dir& lower, const Dir& to, size_t depth) const {
    if (depth > kMaxTreeDepth) {
      return Fail(Code::kTooLarge, "the image would be over {} folders deep", kMaxTreeDepth);
    }
    ASSIGN_OR_RETURN(std::vector<std::string> changed, NamesIn(upper));
    if (depth == 0) std::erase(changed, "scratch");
    for (const std::string& name : changed) RETURN_IF_ERROR(Add(upper, lower, name, to, depth));
    ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(lower));
    for (const std::string& name : names) {
      if (std::ranges::binary_search(changed, name)) continue;
      RETURN_IF_ERROR(Add(Dir(), lower, name, to, depth));
    }
    return {};
  }

 private:
  // The entry is in `upper`, or in `lower` if that is closed.
  Result<> Add(const Dir& upper, const Dir& lower, const std::string& name, const Dir& to,
               size_t depth) const {
    const Dir& from = upper ? upper : lower;
    ASSIGN_OR_RETURN(const struct stat info, from.StatEntry(name));
    if (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode)) {
      // With no flags, a symlink is itself linked and not followed.
      if (linkat(from.get(), name.c_str(), to.get(), name.c_str(), 0) == 0) return {};
      return FailErrno("cannot link {}", Quoted(name));
    }
    // Anything else but a folder is a whiteout.
    if (!S_ISDIR(info.st_mode)) return {};
    ASSIGN_OR_RETURN(const Dir above, FolderAt(upper, name));
    ASSIGN_OR_RETURN(const Dir below, FolderBelow(above, lower, name));
    ASSIGN_OR_RETURN(const Dir made, to.MakeDirs(name));
    RETURN_IF_ERROR(Merge(above, below, made, depth + 1));
    return CopyAttributes(info, to, name);
  }

  // The image's folder that shows through `above`.
  Result<Dir> FolderBelow(const Dir& above, const Dir& lower, const std::string& name) const {
    if (!above) return FolderAt(lower, name);
    ASSIGN_OR_RETURN(const std::string opaque, ReadMark(above, "opaque"));
    if (opaque == "y") return Dir();
    // A renamed folder keeps its former name, or its former path from the root.
    ASSIGN_OR_RETURN(const std::string former, ReadMark(above, "redirect"));
    if (former.starts_with('/')) return FolderAt(image_, "." + former);
    return FolderAt(lower, former.empty() ? name : former);
  }

  Result<std::string> ReadMark(const Dir& folder, std::string_view mark) const {
    const std::string name = fmt::format("{}{}", xattr_prefix_, mark);
    std::array<char, PATH_MAX> value;
    const ssize_t length = fgetxattr(folder.get(), name.c_str(), value.data(), value.size());
    if (length >= 0) return std::string(value.data(), static_cast<size_t>(length));
    if (errno == ENODATA || errno == EOPNOTSUPP) return "";
    return FailErrno("cannot read the attribute {}", name);
  }

  const Dir& image_;
  std::string_view xattr_prefix_;
};

}  // namespace

Result<> FlattenLayer(const Dir& image, const Dir& layer, std::string_view xattr_prefix,
                      const Dir& to) {
  RETURN_IF_ERROR(Flattener(image, xattr_prefix).Merge(layer, image, to, 0));
  return TreeMirror(to).Finish(image);
}

}  // namespace bulkhead
