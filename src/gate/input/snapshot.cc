#include "gate/input/snapshot.h"

#include <unistd.h>

#include <functional>
#include <string_view>

#include "base/escape.h"
#include "base/glob.h"
#include "gate/regular_file.h"
#include "gate/tree_mirror.h"
#include "gate/tree_walk.h"
#include "store/digest.h"

namespace bulkhead {
namespace {

using EntryHandler = std::function<Result<>(const TreeEntry&)>;

// A walk that shows only the selection. Returns the globs that selected nothing.
Result<std::vector<std::string>> WalkSelection(const Dir& root, std::span<const std::string> globs,
                                               const EntryHandler& take, const EntryHandler& leave,
                                               const std::atomic<bool>& cancelled) {
  std::vector<std::string> unmatched(globs.begin(), globs.end());
  // The innermost open folders, in which nothing has been selected so far.
  std::vector<const TreeEntry*> withheld;
  const auto visit = [&](const TreeEntry& entry) -> Result<Descend> {
    if (!entry.is_folder() && !S_ISREG(entry.info.st_mode) && !S_ISLNK(entry.info.st_mode)) {
      return Fail(Code::kInvalid, "{} is not a file, a folder or a symlink", Quoted(entry.path));
    }
    if (!globs.empty() && !GlobSelects(globs, entry.path, entry.is_folder())) {
      if (entry.is_folder()) withheld.push_back(&entry);
      return Descend::kYes;
    }
    std::erase_if(unmatched, [&](const std::string& glob) {
      return GlobSelects({&glob, 1}, entry.path, entry.is_folder());
    });
    for (const TreeEntry* folder : withheld) RETURN_IF_ERROR(take(*folder));
    withheld.clear();
    RETURN_IF_ERROR(take(entry));
    return Descend::kYes;
  };
  const auto leave_if_taken = [&](const TreeEntry& folder) -> Result<> {
    if (withheld.empty()) return leave ? leave(folder) : Result<>();
    withheld.pop_back();
    return {};
  };
  RETURN_IF_ERROR(WalkTree(root, {.visit = visit, .leave = leave_if_taken}, cancelled));
  return unmatched;
}

// Hashes each entry as "MODE UID GID PATH_LENGTH CONTENT_LENGTH\n", its path and its content. The
// lengths keep one entry's bytes from being read as another's.
class Digester {
 public:
  Digester(DigestCovers covers, const std::atomic<bool>& cancelled)
      : covers_(covers), reader_(cancelled) {}

  Result<> Add(const TreeEntry& entry) {
    ++digest_.entries;
    if (S_ISREG(entry.info.st_mode)) return AddFile(entry);
    std::string target;
    if (!entry.is_folder()) {
      ASSIGN_OR_RETURN(target, entry.parent.ReadLink(entry.name));
    }
    Describe(entry, target.size());
    hash_.Update(target);
    return {};
  }

  TreeDigest Finish(std::vector<std::string> unmatched_globs) && {
    digest_.sha256 = hash_.HexDigest();
    digest_.unmatched_globs = std::move(unmatched_globs);
    return std::move(digest_);
  }

 private:
  Result<> AddFile(const TreeEntry& entry) {
    const auto size = static_cast<uint64_t>(entry.info.st_size);
    digest_.bytes += size;
    Describe(entry, size);
    ASSIGN_OR_RETURN(const Fd file, OpenRegular(entry.parent, entry.name, size));
    return reader_.Read(file, size, [&](std::string_view chunk) -> Result<> {
      hash_.Update(chunk);
      return {};
    });
  }

  void Describe(const TreeEntry& entry, uint64_t content_bytes) {
    struct stat info = entry.info;
    if (covers_ == DigestCovers::kExecutableBits) {
      info.st_mode &= S_ISREG(info.st_mode) ? S_IFMT | S_IXUSR | S_IXGRP | S_IXOTH : S_IFMT;
      info.st_uid = 0;
      info.st_gid = 0;
    }
    hash_.Update(fmt::format("{:o} {} {} {} {}\n{}", info.st_mode, info.st_uid, info.st_gid,
                             entry.path.size(), content_bytes, entry.path));
  }

  DigestCovers covers_;
  ChunkReader reader_;
  Sha256 hash_;
  TreeDigest digest_;
};

}  // namespace

Result<TreeDigest> DigestTree(const Dir& root, DigestCovers covers,
                              std::span<const std::string> globs,
                              const std::atomic<bool>& cancelled) {
  Digester digester(covers, cancelled);
  const auto take = [&](const TreeEntry& entry) { return digester.Add(entry); };
  ASSIGN_OR_RETURN(std::vector<std::string> unmatched,
                   WalkSelection(root, globs, take, nullptr, cancelled));
  return std::move(digester).Finish(std::move(unmatched));
}

Result<> LinkSelection(const Dir& from, std::span<const std::string> globs, const Dir& to,
                       const std::atomic<bool>& cancelled) {
  TreeMirror mirror(to);
  const auto take = [&](const TreeEntry& entry) -> Result<> {
    if (entry.is_folder()) return mirror.Enter(entry);
    // Without AT_SYMLINK_FOLLOW this links a symlink itself, never its target.
    const char* const name = entry.name.c_str();
    if (linkat(entry.parent.get(), name, mirror.current().get(), name, 0) != 0) {
      return FailErrno("cannot link {}", Quoted(entry.path));
    }
    return {};
  };
  const auto leave = [&](const TreeEntry& folder) { return mirror.Leave(folder); };
  RETURN_IF_ERROR(WalkSelection(from, globs, take, leave, cancelled));
  return mirror.Finish(from);
}

}  // namespace bulkhead
