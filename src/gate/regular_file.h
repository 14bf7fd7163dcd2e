// Reading a file of an untrusted tree.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dir.h"

namespace bulkhead {

// Fails, without waiting, unless what it opened is a regular file of the size seen earlier.
Result<Fd> OpenRegular(const Dir& root, const std::string& path, uint64_t size);

// Reads any number of files through one buffer of at most 256 KiB.
class ChunkReader {
 public:
  explicit ChunkReader(const std::atomic<bool>& cancelled) : cancelled_(cancelled) {}

  // Passes exactly `size` bytes to `consume`, in order.
  Result<> Read(const Fd& file, uint64_t size,
                const std::function<Result<>(std::string_view)>& consume);

 private:
  const std::atomic<bool>& cancelled_;
  std::vector<char> buffer_;
};

}  // namespace bulkhead
