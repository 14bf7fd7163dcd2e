#include "cli/mcp/host_folders.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <optional>

#include "base/escape.h"
#include "base/git_names.h"
#include "base/ids.h"
#include "base/rollback.h"
#include "base/text.h"
#include "model/state_folder.h"

namespace bulkhead::cli::mcp {
namespace {

std::vector<std::string> NamesOf(std::string_view path) {
  std::vector<std::string> names;
  for (const std::string_view name : Split(path, '/')) {
    if (name != ".") names.emplace_back(name);
  }
  return names;
}

bool StartsWith(const std::vector<std::string>& names, const std::vector<std::string>& start) {
  return std::ranges::mismatch(start, names).in1 == start.end();
}

Result<std::string> RealPath(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  if (!realpath(path.c_str(), real.data())) return FailErrno("cannot find {}", Quoted(path));
  return std::string(real.data());
}

// It holds the policy, and every job's files.
Result<> CheckNotState(const Fd& opened) {
  const Result<std::string> path = StateFolderPath();
  struct stat state{};
  if (!path || stat(path->c_str(), &state) != 0) return {};
  ASSIGN_OR_RETURN(const struct stat info, Stat(opened));
  if (info.st_dev != state.st_dev || info.st_ino != state.st_ino) return {};
  return Fail(Code::kForbidden, "Bulkhead's own state folder is out of reach");
}

Failure Refusal(const std::string& path, Error error) {
  if (error.system_error != ELOOP) return Within(Quoted(path), std::move(error));
  return Fail(Code::kForbidden, "{} leads through a symlink, which is not followed", Quoted(path));
}

}  // namespace

Result<> HostFolders::Add(const std::string& path, Access access) {
  ASSIGN_OR_RETURN(std::string real, RealPath(path));
  ASSIGN_OR_RETURN(Dir dir, Dir::Open(real));
  const Result<std::string> state = RealPath(StateFolderPath().value_or(""));
  if (state && StartsWith(NamesOf(real), NamesOf(*state))) {
    return Fail(Code::kInvalid, "{} is in Bulkhead's own state folder", Quoted(path));
  }
  Names given = NamesOf(path.starts_with('/') ? path : real);
  folders_.push_back({std::move(real), std::move(given), std::move(dir), access});
  return {};
}

std::string HostFolders::Describe() const {
  if (folders_.empty()) return "The server was started with no host folder.";
  std::string text = "Host folders, of which relative paths count from the first:";
  for (const Folder& folder : folders_) {
    text += fmt::format(" {} ({})", EscapeLine(folder.path),
                        folder.access == Access::kWrite ? "read and write" : "read");
  }
  return text + ".";
}

Result<HostFolders::Place> HostFolders::Locate(const std::string& path, Access access) const {
  if (path.empty() || path.size() >= PATH_MAX || path.contains('\0')) {
    return Fail(Code::kInvalid, "{} is not a path", Quoted(path));
  }
  const bool relative = !path.starts_with('/') && !folders_.empty();
  Names names = NamesOf(relative ? folders_.front().path + "/" + path : path);
  if (std::ranges::count(names, "..") > 0) {
    return Fail(Code::kForbidden, "{} has '..', which no host path may", Quoted(path));
  }
  for (const Folder& folder : folders_) {
    if (!StartsWith(names, folder.given)) continue;
    const Names real = NamesOf(folder.path);
    names.erase(names.begin(), names.begin() + std::ssize(folder.given));
    names.insert(names.begin(), real.begin(), real.end());
  }
  std::optional<Place> inmost;
  for (const Folder& folder : folders_) {
    const Names real = NamesOf(folder.path);
    if (!StartsWith(names, real)) continue;
    Place place{&folder, {names.begin() + std::ssize(real), names.end()}};
    if (!inmost || place.below.size() < inmost->below.size() ||
        (place.below.size() == inmost->below.size() && folder.access == Access::kWrite)) {
      inmost = std::move(place);
    }
  }
  if (!inmost) {
    return Fail(Code::kForbidden, "{} is outside the granted folders. {}", Quoted(path),
                Describe());
  }
  if (access == Access::kRead) return *inmost;
  if (inmost->folder->access != Access::kWrite) {
    return Fail(Code::kForbidden, "{} is in a folder that was not granted with --write",
                Quoted(path));
  }
  if (std::ranges::any_of(names, [](const std::string& name) { return GitRefuses(name); })) {
    return Fail(Code::kForbidden, "{} is in .git, where nothing is written", Quoted(path));
  }
  return *inmost;
}

Result<Dir> HostFolders::OpenParent(const Place& place, bool make) {
  ASSIGN_OR_RETURN(Dir parent, place.folder->dir.OpenDir("."));
  for (size_t n = 0; n + 1 < place.below.size(); ++n) {
    const std::string& name = place.below[n];
    ASSIGN_OR_RETURN(parent, make ? parent.MakeDirs(name, 0777) : parent.OpenDir(name));
    RETURN_IF_ERROR(CheckNotState(parent.fd()));
  }
  return parent;
}

Result<std::string> HostFolders::Absolute(const std::string& path) const {
  ASSIGN_OR_RETURN(const Place place, Locate(path, Access::kRead));
  std::string absolute = place.folder->path;
  for (const std::string& name : place.below) absolute.append("/").append(name);
  return absolute;
}

Result<Fd> HostFolders::Open(const std::string& path) const {
  ASSIGN_OR_RETURN(const Place place, Locate(path, Access::kRead));
  const auto open = [&]() -> Result<Fd> {
    ASSIGN_OR_RETURN(const Dir parent, OpenParent(place, /*make=*/false));
    ASSIGN_OR_RETURN(Fd file, parent.OpenBeneath(place.below.empty() ? "." : place.below.back(),
                                                 O_RDONLY | O_NONBLOCK | O_NOCTTY));
    RETURN_IF_ERROR(CheckNotState(file));
    ASSIGN_OR_RETURN(const struct stat info, Stat(file));
    if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) return file;
    return Fail(Code::kInvalid, "it is neither a folder nor a regular file");
  };
  Result<Fd> file = open();
  if (!file) return Refusal(path, std::move(file.error()));
  return file;
}

Result<> HostFolders::CheckWritable(const std::string& path) const {
  RETURN_IF_ERROR(Locate(path, Access::kWrite));
  return {};
}

Result<> HostFolders::Write(const std::string& path, const Content& content,
                            bool executable) const {
  ASSIGN_OR_RETURN(const Place place, Locate(path, Access::kWrite));
  const auto write = [&]() -> Result<> {
    if (place.below.empty()) return Fail(Code::kInvalid, "it is a folder");
    ASSIGN_OR_RETURN(const Dir parent, OpenParent(place, /*make=*/true));
    const std::string& name = place.below.back();
    mode_t mode = executable ? 0777 : 0666;
    if (const Result<struct stat> old = parent.StatEntry(name)) {
      if (S_ISLNK(old->st_mode)) return SystemFailure(ELOOP, "cannot replace it");
      if (!S_ISREG(old->st_mode)) return Fail(Code::kInvalid, "it is not a regular file");
      mode = old->st_mode & 0777;
    }
    // A new file, so that nothing is written through a hard link either.
    const std::string temporary = fmt::format(".bulkhead-{}.tmp", RandomName());
    ASSIGN_OR_RETURN(Fd file, parent.OpenBeneath(temporary, O_WRONLY | O_CREAT | O_EXCL, mode));
    const Rollback remove([&] { unlinkat(parent.get(), temporary.c_str(), 0); });
    RETURN_IF_ERROR(content([&](std::string_view piece) { return WriteAll(file, piece); }));
    RETURN_IF_ERROR(Checked(close(file.Release()), "cannot write"));
    return Checked(renameat(parent.get(), temporary.c_str(), parent.get(), name.c_str()),
                   "cannot replace it");
  };
  Result<> written = write();
  if (!written) return Refusal(path, std::move(written.error()));
  return {};
}

}  // namespace bulkhead::cli::mcp
