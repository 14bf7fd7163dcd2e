// The errand that watches a folder.
#include <sys/inotify.h>

#include <array>
#include <cstring>
#include <map>

#include "base/fd.h"
#include "guest/errands.h"
#include "guest/folders.h"

namespace bulkhead::guest {
namespace {

using wire::FileEvent;

constexpr std::array<std::pair<uint32_t, FileEvent::Kind>, 5> kKinds{{
    {IN_CREATE | IN_MOVED_TO, FileEvent::kCreated},
    {IN_MODIFY, FileEvent::kWritten},
    {IN_DELETE, FileEvent::kRemoved},
    {IN_MOVED_FROM, FileEvent::kRenamed},
    {IN_ATTRIB, FileEvent::kAttributesChanged},
}};
constexpr uint32_t kWanted = IN_CREATE | IN_MOVE | IN_MODIFY | IN_DELETE | IN_ATTRIB | IN_ONLYDIR;

class Watcher {
 public:
  Watcher(Fd queue, std::string top, bool recursive)
      : queue_(std::move(queue)), top_(std::move(top)), recursive_(recursive) {}

  Result<> Run() {
    RETURN_IF_ERROR(Add("", /*is_new=*/false));
    RETURN_IF_ERROR(Answer(FileEvent{}));
    std::array<char, 16 * 1024> buffer;
    while (!folders_.empty()) {
      ASSIGN_OR_RETURN(const size_t got, ReadSome(queue_, buffer));
      inotify_event event{};
      for (size_t at = 0; at < got; at += sizeof event + event.len) {
        std::memcpy(&event, &buffer.at(at), sizeof event);
        RETURN_IF_ERROR(Handle(event, event.len > 0 ? &buffer.at(at + sizeof event) : ""));
      }
    }
    return {};
  }

 private:
  // `prefix` is empty or ends in a slash. A new folder may have been filled before it was watched.
  Result<> Add(const std::string& prefix, bool is_new) {
    const std::string path = Join(top_, prefix);
    const int watch = inotify_add_watch(queue_.get(), path.c_str(), kWanted);
    if (watch < 0) return prefix.empty() || errno == ENOSPC ? FailErrno("") : Result<>();
    folders_[watch] = prefix;
    if (!recursive_) return {};
    for (const std::string& name : NamesIn(path).value_or(std::vector<std::string>())) {
      if (is_new) RETURN_IF_ERROR(Report(FileEvent::kCreated, prefix + name));
      struct stat info{};
      if (lstat(Join(path, name).c_str(), &info) != 0 || !S_ISDIR(info.st_mode)) continue;
      RETURN_IF_ERROR(Add(prefix + name + "/", is_new));
    }
    return {};
  }

  Result<> Handle(const inotify_event& event, const char* entry) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) return SystemFailure(ENOBUFS, "");
    if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
    const auto folder = folders_.find(event.wd);
    if (folder == folders_.end() || *entry == '\0') return {};
    const std::string name = folder->second + entry;
    for (const auto& [mask, kind] : kKinds) {
      if ((event.mask & mask) != 0) RETURN_IF_ERROR(Report(kind, name));
    }
    if (!recursive_ || (event.mask & IN_ISDIR) == 0) return {};
    if ((event.mask & IN_MOVED_FROM) != 0) {
      std::erase_if(folders_, [&](const auto& watched) {
        return watched.second.starts_with(name + "/") &&
               inotify_rm_watch(queue_.get(), watched.first) == 0;
      });
    }
    if ((event.mask & (IN_CREATE | IN_MOVED_TO)) == 0) return {};
    return Add(name + "/", (event.mask & IN_CREATE) != 0);
  }

  Result<> Report(FileEvent::Kind kind, const std::string& name) const {
    FileEvent event{kind, name};
    if (kind != FileEvent::kRemoved && kind != FileEvent::kRenamed) {
      if (Result<wire::FileInfo> info = DescribeFile(Join(top_, name)))
        event.info = std::move(*info);
    }
    return Answer(event);
  }

  Fd queue_;
  std::string top_;
  bool recursive_;
  std::map<int, std::string> folders_;
};

}  // namespace

Result<> Watch(const std::string& folder, bool recursive) {
  ASSIGN_OR_RETURN(Fd queue, Own(inotify_init1(IN_CLOEXEC), ""));
  return Watcher(std::move(queue), folder, recursive).Run();
}

}  // namespace bulkhead::guest
