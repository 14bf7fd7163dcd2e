#include "guest/errands.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <map>

#include "base/dir.h"
#include "base/ids.h"
#include "base/text.h"
#include "guest/accounts.h"
#include "guest/folders.h"
#include "wire/guest_protocol.h"

namespace bulkhead::guest {
namespace {

constexpr std::string_view kUserAttributes = "user.";
constexpr size_t kMaxAttributeBytes = 16 * 1024;  // Of one file, in an answer.

// Only the number leaves the errand.
Failure Refuse(int number) { return SystemFailure(number, ""); }

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

std::vector<std::string> AttributeNames(const std::string& path) {
  std::array<char, kMaxAttributeBytes> list;
  const ssize_t size = listxattr(path.c_str(), list.data(), list.size());
  std::vector<std::string> names;
  for (const std::string_view name :
       Split({list.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))}, '\0')) {
    if (name.starts_with(kUserAttributes)) names.emplace_back(name);
  }
  return names;
}

std::vector<wire::Attribute> AttributesOf(const std::string& path) {
  std::vector<wire::Attribute> attributes;
  std::array<char, kMaxAttributeBytes> value;
  size_t room = value.size();
  for (const std::string& name : AttributeNames(path)) {
    const ssize_t size = room == 0 ? -1 : getxattr(path.c_str(), name.c_str(), value.data(), room);
    if (size < 0) continue;
    room -= static_cast<size_t>(size);
    attributes.push_back(
        {name.substr(kUserAttributes.size()), {value.data(), static_cast<size_t>(size)}});
  }
  return attributes;
}

std::string TargetOf(const std::string& link) {
  std::array<char, PATH_MAX> target;
  if (realpath(link.c_str(), target.data()) != nullptr) return target.data();
  const ssize_t size = readlink(link.c_str(), target.data(), target.size());
  std::string text(target.data(), static_cast<size_t>(std::max<ssize_t>(size, 0)));
  return text.starts_with('/') ? text : Join(ParentOf(link), text);
}

Result<> Report(const std::string& path) {
  ASSIGN_OR_RETURN(const wire::FileInfo info, DescribeFile(path));
  return Answer(info);
}

Result<> MakeFolder(const wire::Errand& errand) {
  RETURN_IF_ERROR(MakeParents(errand.path));
  if (mkdir(errand.path.c_str(), errand.mode.value_or(0777)) == 0) return Report(errand.path);
  const int number = errno;
  return Refuse(number == EEXIST && !Dir::Open(errand.path) ? ENOTDIR : number);
}

// /tmp and /output are mounts of their own, and an overlay may refuse to rename a folder.
Result<> CopyTree(const std::string& from, const std::string& to) {
  struct stat info{};
  RETURN_IF_ERROR(Checked(lstat(from.c_str(), &info), ""));
  if (S_ISDIR(info.st_mode)) {
    RETURN_IF_ERROR(Checked(mkdir(to.c_str(), info.st_mode | S_IRWXU), ""));
    ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(from));
    for (const std::string& name : names)
      RETURN_IF_ERROR(CopyTree(Join(from, name), Join(to, name)));
    return {};
  }
  if (!S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode)) return Refuse(EXDEV);
  if (S_ISLNK(info.st_mode)) {
    std::array<char, PATH_MAX> target{};
    RETURN_IF_ERROR(Checked(readlink(from.c_str(), target.data(), target.size() - 1), ""));
    return Checked(symlink(target.data(), to.c_str()), "");
  }
  ASSIGN_OR_RETURN(const Fd source, OpenPath(from, O_RDONLY));
  ASSIGN_OR_RETURN(const Fd copy, OpenPath(to, O_WRONLY | O_CREAT | O_EXCL, info.st_mode));
  return CopySparse(source, copy);
}

Result<> Remove(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  if (name.empty() || name == "." || name == "..") return Refuse(EINVAL);
  return RemoveTree(path);
}

Result<> Move(const std::string& from, const std::string& to) {
  RETURN_IF_ERROR(DescribeFile(from));
  RETURN_IF_ERROR(MakeParents(to));
  if (rename(from.c_str(), to.c_str()) != 0) {
    if (errno != EXDEV || to.starts_with(from + "/")) return Refuse(errno);
    // Beside the target first, so that a failure costs neither file.
    const std::string copy = Join(ParentOf(to), ".moving-" + RandomName());
    Result<> moved = CopyTree(from, copy);
    if (moved) moved = Checked(rename(copy.c_str(), to.c_str()), "");
    std::ignore = RemoveTree(copy);
    RETURN_IF_ERROR(moved);
    RETURN_IF_ERROR(Remove(from));
  }
  return Report(to);
}

// O_NONBLOCK: it may be a FIFO.
Result<Fd> OpenFile(const std::string& path, int flags) {
  ASSIGN_OR_RETURN(Fd file, OpenPath(path, flags | O_NONBLOCK | O_NOCTTY, 0666));
  ASSIGN_OR_RETURN(const struct stat info, Stat(file));
  if (!S_ISREG(info.st_mode)) return Refuse(S_ISDIR(info.st_mode) ? EISDIR : ENXIO);
  return file;
}

Result<> Pump(const Fd& from, const auto& write) {
  std::array<char, wire::kMaxChunkBytes> buffer;
  while (true) {
    ASSIGN_OR_RETURN(const size_t got, ReadSome(from, buffer));
    if (got == 0) return {};
    RETURN_IF_ERROR(write(std::string_view(buffer.data(), got)));
  }
}

Result<> Read(const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  RETURN_IF_ERROR(Report(path));
  return Pump(file, WriteOut);
}

Result<> Write(const wire::Errand& errand) {
  RETURN_IF_ERROR(MakeParents(errand.path));
  ASSIGN_OR_RETURN(const Fd file, OpenFile(errand.path, O_WRONLY | O_CREAT));
  for (const std::string& name : AttributeNames(errand.path))
    fremovexattr(file.get(), name.c_str());
  for (const auto& [name, value] : errand.attributes) {
    const std::string whole = std::string(kUserAttributes) + name;
    RETURN_IF_ERROR(
        Checked(fsetxattr(file.get(), whole.c_str(), value.data(), value.size(), 0), ""));
  }
  if (errand.mode) RETURN_IF_ERROR(Checked(fchmod(file.get(), *errand.mode), ""));
  // Only now, so that a refusal above costs the file nothing.
  RETURN_IF_ERROR(Checked(ftruncate(file.get(), 0), ""));
  RETURN_IF_ERROR(
      Pump(Fd(STDIN_FILENO), [&](std::string_view bytes) { return WriteAll(file, bytes); }));
  return Report(errand.path);
}

// What goes meanwhile, or is closed to this user, is left out below the top.
Result<> List(const std::string& folder, const std::vector<std::string>& names, uint32_t depth) {
  for (const std::string& name : names) {
    const Result<wire::FileInfo> info = DescribeFile(Join(folder, name));
    if (!info) continue;
    RETURN_IF_ERROR(Answer(*info));
    if (depth <= 1 || !S_ISDIR(info->mode)) continue;
    if (const auto below = NamesIn(info->path))
      RETURN_IF_ERROR(List(info->path, *below, depth - 1));
  }
  return {};
}

Result<> Run(const wire::Errand& errand) {
  switch (errand.kind) {
    case wire::Errand::kIdentify: {
      ASSIGN_OR_RETURN(const wire::Identity identity, Identify(errand.path));
      return Answer(identity);
    }
    case wire::Errand::kStat:
      return Report(errand.path);
    case wire::Errand::kMakeFolder:
      return MakeFolder(errand);
    case wire::Errand::kMove:
      return Move(errand.path, errand.target);
    case wire::Errand::kWrite:
      return Write(errand);
    case wire::Errand::kList: {
      ASSIGN_OR_RETURN(const std::vector<std::string> names, NamesIn(errand.path));
      return List(errand.path, names, errand.depth);
    }
    case wire::Errand::kRemove:
      return Remove(errand.path);
    case wire::Errand::kRead:
      return Read(errand.path);
    case wire::Errand::kWatch:
      return Watch(errand.path, errand.depth > 1);
  }
  return Refuse(EINVAL);
}

}  // namespace

Result<> WriteOut(std::string_view bytes) {
  static const Fd out(STDOUT_FILENO);
  return WriteAll(out, bytes);
}

Result<wire::FileInfo> DescribeFile(const std::string& path) {
  static std::map<uint32_t, std::string> users;
  static std::map<uint32_t, std::string> groups;
  struct stat info{};
  RETURN_IF_ERROR(Checked(lstat(path.c_str(), &info), ""));
  if (!users.contains(info.st_uid)) users[info.st_uid] = UserName(info.st_uid);
  if (!groups.contains(info.st_gid)) groups[info.st_gid] = GroupName(info.st_gid);
  wire::FileInfo file{.path = path,
                      .mode = info.st_mode,
                      .size = static_cast<uint64_t>(info.st_size),
                      .owner = users[info.st_uid],
                      .group = groups[info.st_gid],
                      .modified = info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1'000'000,
                      .attributes = AttributesOf(path)};
  if (S_ISLNK(info.st_mode)) {
    file.target = TargetOf(path);
    if (stat(path.c_str(), &info) == 0) file.target_mode = info.st_mode;
  }
  return file;
}

int RunErrand(const wire::Errand& errand) {
  const Result<> done = Run(errand);
  if (done) return 0;
  return done.error().system_error != 0 ? done.error().system_error : EIO;
}

}  // namespace bulkhead::guest
