#pragma once

#include <fcntl.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace bulkhead {

// An open folder. Every `path` below is relative to it and is resolved by the kernel beneath it:
// a symlink in any component, an absolute path or a way out through ".." is an error.
// Failures keep their errno in Error::system_error. Safe to share between threads.
class Dir {
 public:
  Dir() = default;
  explicit Dir(Fd fd) : fd_(std::move(fd)) {}

  // These two take a trusted path and follow its symlinks.
  static Result<Dir> Open(const std::string& path);
  static Result<Dir> Create(const std::string& path, mode_t mode = 0700);  // With its parents.

  const Fd& fd() const { return fd_; }
  int get() const { return fd_.get(); }
  explicit operator bool() const { return static_cast<bool>(fd_); }

  // O_CLOEXEC is added. Pass O_NONBLOCK where a FIFO may lie in wait.
  Result<Fd> OpenBeneath(const std::string& path, int flags, mode_t mode = 0600) const;
  // Follows symlinks as though this folder were the root. For reading images.
  Result<Fd> OpenInRoot(const std::string& path, int flags) const;
  Result<Dir> OpenDir(const std::string& path) const;
  // Opens a folder, first creating whichever components are missing.
  Result<Dir> MakeDirs(std::string_view path, mode_t mode = 0700) const;

  // Describes the entry itself, even if it is a symlink.
  Result<struct stat> StatEntry(const std::string& path) const;
  Result<std::string> ReadLink(const std::string& path) const;
  // Refuses anything but a regular file of at most `limit` bytes.
  Result<std::string> ReadFile(const std::string& path, size_t limit) const;
  // Creates or truncates. Not atomic and not synced.
  Result<> WriteFile(const std::string& path, std::string_view content, mode_t mode = 0600) const;

  // Calls `visit` with each name but "." and "..", in no order, until it fails.
  Result<> ForEachName(const std::function<Result<>(const std::string&)>& visit) const;
  // The names in byte order. More than `limit` is kTooLarge.
  Result<std::vector<std::string>> List(size_t limit = SIZE_MAX) const;

  // Moves an entry into `to`, on the same filesystem. An existing `to_path` fails with EEXIST.
  Result<> Move(const std::string& path, const Dir& to, const std::string& to_path) const;
  // Removes an entry and all below it, at any depth. An absent entry is no error.
  Result<> RemoveTree(const std::string& path) const;

  Result<> Sync() const;
  // Bytes that an ordinary user may still write to this folder's filesystem.
  Result<uint64_t> FreeBytes() const;

 private:
  Fd fd_;
};

}  // namespace bulkhead
