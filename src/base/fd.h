// An owned descriptor, and blocking I/O on it.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace bulkhead {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept {
    Reset(other.Release());
    return *this;
  }
  ~Fd() { Reset(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int Release() { return std::exchange(number_, -1); }
  void Reset(int number = -1);
  Result<Fd> Duplicate() const;

 private:
  int number_ = -1;
};

// Owns what a call returned, or reports its errno: Own(eventfd(...), "cannot create an eventfd").
Result<Fd> Own(long returned, std::string_view action);

// Opens a trusted path. O_CLOEXEC is added.
Result<Fd> OpenPath(const std::string& path, int flags, mode_t mode = 0600);

struct FdPair {
  Fd first;   // Of a pipe, the reading end.
  Fd second;  // Of a pipe, the writing end.
};
Result<FdPair> MakePipe();
Result<FdPair> MakeSocketPair(int type);

Result<struct stat> Stat(const Fd& file);
Result<> SetNonBlocking(const Fd& file);

// Returns 0 only at the end of the file.
Result<size_t> ReadSome(const Fd& file, std::span<char> buffer);
// Fills the buffer from `offset`. Returns less only at the end of the file.
Result<size_t> ReadAt(const Fd& file, std::span<char> buffer, uint64_t offset);
// Reads to the end. More than `limit` bytes is kTooLarge.
Result<std::string> ReadAll(const Fd& file, size_t limit);
Result<std::string> ReadPath(const std::string& path, size_t limit);
Result<> WriteAll(const Fd& file, std::string_view bytes);

// Copies a regular file's content into an empty one, leaving holes as holes.
Result<> CopySparse(const Fd& from, const Fd& to);

}  // namespace bulkhead
