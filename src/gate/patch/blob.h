// One side of a changed file, read in pieces.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/dir.h"

namespace bulkhead {

class Blob {
 public:
  static constexpr uint64_t kPieceBytes = 256 * 1024;

  // A file that is absent.
  Blob() = default;
  // Of a regular file, or of a symlink's target. `cancelled` outlives it.
  static Result<Blob> Open(const Dir& parent, const std::string& name, const struct stat& info,
                           const std::atomic<bool>& cancelled);

  bool exists() const { return !mode_.empty(); }
  std::string_view mode() const { return mode_; }  // As git writes it.
  uint64_t size() const { return size_; }

  // The range lies within it.
  Result<std::string> Read(uint64_t offset, uint64_t length) const;
  Result<> Stream(uint64_t offset, uint64_t length,
                  const std::function<Result<>(std::string_view)>& consume) const;
  // The SHA-1 that git knows it by, and zeros if it is absent.
  Result<std::string> ObjectName() const;

 private:
  std::string_view mode_;
  uint64_t size_ = 0;
  Fd file_;
  std::string target_;
  const std::atomic<bool>* cancelled_ = nullptr;
};

Result<bool> HaveSameContent(const Blob& one, const Blob& other);

}  // namespace bulkhead
