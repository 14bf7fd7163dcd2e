#include "helper/guest_tree.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "base/escape.h"
#include "wire/frames.h"
#include "wire/tree_stream.h"

namespace bulkhead::helper {
namespace {

constexpr uint32_t kMaxId = 65535;

Failure Malformed() { return Fail(Code::kInvalid, "the guest sent a malformed list of files"); }

// Every entry is created by its bare name in a folder that this class has just made, and never
// over another, so nothing that the stream says can lead anywhere else.
class Builder {
 public:
  Builder(const Dir& target, const wire::UnpackLimits& limits) : target_(target), limits_(limits) {}

  bool ended() const { return ended_; }

  Result<> Add(const wire::TreeEntry& entry) {
    RETURN_IF_ERROR(CloseFile());
    RETURN_IF_ERROR(Admit(entry));
    const Dir& parent = folders_.empty() ? target_ : folders_.back().folder;
    const char* name = entry.name.c_str();
    switch (entry.mode & S_IFMT) {
      case S_IFDIR:
        return Enter(parent, entry);
      case S_IFREG:
        return entry.target.empty() ? OpenFile(parent, entry) : Link(parent, entry);
      case S_IFLNK:
        RETURN_IF_ERROR(Made(symlinkat(entry.target.c_str(), parent.get(), name), entry));
        return Stamp(parent, entry);
      case S_IFCHR:
      case S_IFIFO:
      case S_IFSOCK:
        return Made(mknodat(parent.get(), name, entry.mode & S_IFMT, 0), entry);
      default:
        return Malformed();
    }
  }

  Result<> Add(const wire::Extent& extent) {
    if (!file_ || extent.offset < written_to_ || extent.offset > file_entry_.size ||
        extent.bytes.size() > file_entry_.size - extent.offset) {
      return Malformed();
    }
    written_to_ = extent.offset + extent.bytes.size();
    RETURN_IF_ERROR(
        Made(lseek(file_.get(), static_cast<off_t>(extent.offset), SEEK_SET), file_entry_));
    return WriteAll(file_, extent.bytes);
  }

  Result<> Add(const wire::Leave& /*leave*/) {
    RETURN_IF_ERROR(CloseFile());
    if (folders_.empty()) return Malformed();
    const OpenFolder left = std::move(folders_.back());
    folders_.pop_back();
    return Finish(left.folder.fd(), left.entry);
  }

  Result<> Add(const wire::TreeEnd& end) {
    RETURN_IF_ERROR(CloseFile());
    ended_ = true;
    if (end.reason == wire::TreeEnd::kTooManyBytes) return TooManyBytes();
    if (end.reason == wire::TreeEnd::kTooManyEntries) return TooManyEntries();
    if (end.reason == wire::TreeEnd::kTooDeep) return TooDeep();
    return end.reason == wire::TreeEnd::kWhole && folders_.empty() ? Result<>() : Malformed();
  }

 private:
  struct OpenFolder {
    Dir folder;
    wire::TreeEntry entry;
  };

  static Result<> Made(long returned, const wire::TreeEntry& entry) {
    return returned < 0 ? FailErrno("cannot create {}", Quoted(entry.name)) : Result<>();
  }

  Failure TooManyBytes() const {
    return Fail(Code::kTooLarge, "the files come to over {} bytes", limits_.max_bytes);
  }
  Failure TooManyEntries() const {
    return Fail(Code::kTooLarge, "there are over {} files and folders", limits_.max_entries);
  }
  Failure TooDeep() const {
    return Fail(Code::kTooLarge, "folders are nested over {} deep", limits_.max_depth);
  }

  Result<> Admit(const wire::TreeEntry& entry) {
    const std::string& name = entry.name;
    if (name.empty() || name == "." || name == ".." || name.contains('/') || name.contains('\0') ||
        entry.target.contains('\0') || entry.uid > kMaxId || entry.gid > kMaxId ||
        entry.nanoseconds >= 1'000'000'000) {
      return Malformed();
    }
    if (++entries_ > limits_.max_entries) return TooManyEntries();
    if (folders_.size() >= limits_.max_depth) return TooDeep();
    if (entry.size > limits_.max_bytes - bytes_) return TooManyBytes();
    bytes_ += entry.size;
    return {};
  }

  Result<> Enter(const Dir& parent, const wire::TreeEntry& entry) {
    RETURN_IF_ERROR(Made(mkdirat(parent.get(), entry.name.c_str(), 0700), entry));
    ASSIGN_OR_RETURN(Dir folder, parent.OpenDir(entry.name));
    for (const auto& [mark, value] :
         {std::pair{"opaque", &entry.opaque}, std::pair{"redirect", &entry.redirect}}) {
      if (value->empty()) continue;
      const std::string name = std::string(wire::kUnpackedMarkPrefix) + mark;
      RETURN_IF_ERROR(
          Made(fsetxattr(folder.get(), name.c_str(), value->data(), value->size(), 0), entry));
    }
    folders_.emplace_back(std::move(folder), entry);
    return {};
  }

  Result<> OpenFile(const Dir& parent, const wire::TreeEntry& entry) {
    ASSIGN_OR_RETURN(file_, parent.OpenBeneath(entry.name, O_WRONLY | O_CREAT | O_EXCL));
    file_entry_ = entry;
    written_to_ = 0;
    return Made(ftruncate(file_.get(), static_cast<off_t>(entry.size)), entry);
  }

  Result<> CloseFile() {
    const Fd file = std::move(file_);
    return file ? Finish(file, file_entry_) : Result<>();
  }

  Result<> Link(const Dir& parent, const wire::TreeEntry& entry) const {
    const size_t slash = entry.target.rfind('/');
    if (slash == std::string::npos) return Malformed();
    ASSIGN_OR_RETURN(const Dir folder, target_.OpenDir(entry.target.substr(0, slash)));
    const std::string name = entry.target.substr(slash + 1);
    ASSIGN_OR_RETURN(const struct stat first, folder.StatEntry(name));
    if (!S_ISREG(first.st_mode)) return Malformed();
    return Made(linkat(folder.get(), name.c_str(), parent.get(), entry.name.c_str(), 0), entry);
  }

  static std::array<timespec, 2> TimesOf(const wire::TreeEntry& entry) {
    const timespec time{entry.seconds, entry.nanoseconds};
    return {time, time};
  }

  static Result<> Stamp(const Dir& parent, const wire::TreeEntry& entry) {
    const char* name = entry.name.c_str();
    RETURN_IF_ERROR(
        Made(fchownat(parent.get(), name, entry.uid, entry.gid, AT_SYMLINK_NOFOLLOW), entry));
    return Made(utimensat(parent.get(), name, TimesOf(entry).data(), AT_SYMLINK_NOFOLLOW), entry);
  }

  // The owner goes first, since changing it clears the setuid bit.
  static Result<> Finish(const Fd& file, const wire::TreeEntry& entry) {
    RETURN_IF_ERROR(Made(fchown(file.get(), entry.uid, entry.gid), entry));
    RETURN_IF_ERROR(Made(fchmod(file.get(), entry.mode & 07777), entry));
    return Made(futimens(file.get(), TimesOf(entry).data()), entry);
  }

  const Dir& target_;
  wire::UnpackLimits limits_;
  std::vector<OpenFolder> folders_;
  Fd file_;
  wire::TreeEntry file_entry_;
  uint64_t written_to_ = 0;
  uint64_t entries_ = 0;
  uint64_t bytes_ = 0;
  bool ended_ = false;
};

}  // namespace

Result<> UnpackGuestTree(const Fd& stream, const Dir& target, const wire::UnpackLimits& limits) {
  Builder builder(target, limits);
  wire::FrameReader frames(wire::kMaxTreeFrameBytes);
  std::string buffer(wire::kMaxExtentBytes, '\0');
  for (uint64_t offset = 0; !builder.ended();) {
    const auto item = frames.Next<wire::TreeItem>();
    if (!item) return Malformed();
    if (*item) {
      RETURN_IF_ERROR(std::visit([&](const auto& next) { return builder.Add(next); }, **item));
      continue;
    }
    ASSIGN_OR_RETURN(const size_t got, ReadAt(stream, buffer, offset));
    if (got == 0) return Malformed();
    frames.Feed({buffer.data(), got});
    offset += got;
  }
  return {};
}

}  // namespace bulkhead::helper
