// The state folder's files: each tree is built in staging and enters or leaves by one rename.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "base/dir.h"
#include "base/ids.h"
#include "loop/workers.h"

namespace bulkhead {

class Storage;

// A folder in the state folder that, unless kept, is discarded with this object.
class OwnedFolder {
 public:
  OwnedFolder(Storage& storage, std::string path) : storage_(&storage), path_(std::move(path)) {}
  OwnedFolder(OwnedFolder&& other) noexcept;
  OwnedFolder& operator=(OwnedFolder&&) = delete;
  ~OwnedFolder();

  const std::string& path() const { return path_; }
  Result<Dir> Open() const;

  void Keep() { kept_ = true; }
  void Doom() { kept_ = false; }

  // Renames it, making the parents. If `path` is taken, system_error is EEXIST.
  Result<> MoveTo(const std::string& path);
  // Makes its name durable, but not its content. Blocks.
  Result<> SyncName() const;

 private:
  Storage* storage_;
  std::string path_;
  bool kept_ = false;
};

class Storage {
 public:
  Storage(const Dir& state, Workers& workers, uint64_t min_free_bytes)
      : state_(state), workers_(workers), min_free_bytes_(min_free_bytes) {}

  // Makes the top folders, and discards what only an earlier run could use.
  Result<> Open();

  const Dir& state() const { return state_; }
  void set_min_free_bytes(uint64_t bytes) { min_free_bytes_ = bytes; }

  // kNoSpace if the disk is down to the operator's reserve, or `wanted` more bytes would take it
  // there.
  Result<> CheckSpace(uint64_t wanted = 0) const;

  // Empty, and in staging. A folder has the mode 0755, as the root of a layer needs.
  Result<OwnedFolder> MakeFolder();
  Result<Fd> MakeFile() const;

  // The name is free at once, and the content goes in the background. It may be absent.
  // What was derived from it goes too.
  void Discard(const std::string& path);
  // Discard that waits until the content has gone.
  Task<Result<>> Erase(std::string path);

  // Discards each of every tenant's `kind` that is not `wanted`: what a crash left unrecorded.
  Result<> DiscardStrays(std::string_view kind,
                         const std::function<bool(const TenantId&, const std::string&)>& wanted);

 private:
  bool HasDerived(const std::string& path) const;
  // Gives where the tree now lies.
  Result<std::string> Withdraw(const std::string& path) const;
  Task<> RemoveOrLog(std::string path);

  const Dir& state_;
  Workers& workers_;
  std::atomic<uint64_t> min_free_bytes_;
};

}  // namespace bulkhead
