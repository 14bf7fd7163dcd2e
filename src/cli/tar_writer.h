// Writes a pax archive in constant memory. The same entries always give the same bytes.
#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "cli/sink.h"

namespace bulkhead::cli {

struct TarEntry {
  enum class Type : char { kFile = '0', kHardLink = '1', kSymlink = '2', kFolder = '5' };

  Type type = Type::kFile;
  std::string path;
  std::string link_target;
  uint32_t mode = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  int64_t mtime = 0;
  uint64_t size = 0;
};

class TarWriter {
 public:
  explicit TarWriter(Sink sink) : sink_(std::move(sink)) {}

  // For entries without content.
  Result<> Add(const TarEntry& entry);
  // Fails unless `file` has exactly `entry.size` bytes.
  Result<> AddFile(const TarEntry& entry, const Fd& file);
  Result<> Finish();

 private:
  Result<> Append(std::string_view bytes);

  Sink sink_;
  std::string pending_;
};

// Passes on the `size` bytes of `file`. Any other size is an error that names `path`.
Result<> CopyExactly(const Fd& file, std::string_view path, uint64_t size, const Sink& sink);

}  // namespace bulkhead::cli
