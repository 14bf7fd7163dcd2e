// A live session's files, as one of its users sees them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "service/live_session.h"
#include "wire/errand_protocol.h"
#include "wire/frames.h"

namespace bulkhead {

// An errand that is under way. Destroying it kills it.
class FileTask {
 public:
  FileTask(std::shared_ptr<Command> command, std::string action);
  ~FileTask();

  // Of Read: the next bytes. Empty only at the end of the file.
  Task<Result<std::string>> NextBytes();
  // Of Watch. Nothing at the deadline.
  Task<Result<std::optional<wire::FileEvent>>> NextEvent(Clock::time_point deadline = kNoDeadline);
  // Of Write. Finish ends the file.
  Task<Result<>> Send(std::string_view bytes);
  Task<Result<wire::FileInfo>> Finish();
  // Makes a wait, and every later one, fail with kCancelled.
  void Interrupt();

  // Of Read.
  const wire::FileInfo& info() const { return info_; }

 private:
  friend class LiveSession;
  friend class SessionFiles;

  // Nothing at the deadline, and at a successful end.
  Task<Result<std::optional<std::string>>> NextFrame(Clock::time_point deadline);
  template <typename Answer>
  Task<Result<Answer>> Expect();
  Task<Result<wire::Identity>> AwaitIdentity();
  Result<> CheckEnd() const;

  std::shared_ptr<Command> command_;
  std::string action_;
  OutputReader reader_;
  std::string inbox_;
  wire::FileInfo info_;
  bool gone_ = false;
};

struct FileListing {
  std::vector<wire::FileInfo> entries;
  std::vector<Tenants::Claim> memory;
};

// Paths are as CommandSpec::workdir takes them. Errors have the errno, and the code kNotFound,
// kConflict (it exists), kForbidden, kNoSpace or kInvalid; kUnavailable if the sandbox has gone.
class SessionFiles {
 public:
  static constexpr size_t kMaxListed = 100'000;
  using Running = std::unique_ptr<FileTask>;

  // An empty `user` is the session's own. With `passes_modes`, and if the session may use sudo, no
  // file's mode is in the way.
  SessionFiles(std::shared_ptr<LiveSession> live, std::string user, bool passes_modes = false)
      : live_(std::move(live)), user_(std::move(user)), passes_modes_(passes_modes) {}

  // Of the entry itself, even if it is a symlink.
  Task<Result<wire::FileInfo>> Stat(std::string path) const;
  // Depth-first by name. It follows no symlink but `path`.
  Task<Result<FileListing>> List(std::string path, uint32_t depth) const;
  Task<Result<wire::FileInfo>> MakeFolder(std::string path) const;
  Task<Result<wire::FileInfo>> Move(std::string path, std::string target) const;
  Task<Result<>> Remove(std::string path) const;

  // Read and Watch return once the path is open.
  Task<Result<Running>> Read(std::string path) const;
  Task<Result<Running>> Watch(std::string path, bool recursive) const;
  Task<Result<Running>> Write(std::string path, std::optional<uint32_t> mode = std::nullopt,
                              std::vector<wire::Attribute> attributes = {}) const;

 private:
  Task<Result<Running>> Begin(wire::Errand errand, const char* verb) const;
  Task<Result<wire::FileInfo>> Describe(wire::Errand errand, const char* verb) const;

  std::shared_ptr<LiveSession> live_;
  std::string user_;
  bool passes_modes_;
};

}  // namespace bulkhead
