// Decompression apart from tar parsing. Left to itself, libarchive stops at the tar's end marker
// and so never reaches the compressed stream's checksum.
#pragma once

#include <memory>
#include <span>

#include "base/fd.h"

namespace bulkhead::helper {

class Decompressor {
 public:
  virtual ~Decompressor() = default;
  // Returns 0 only at the end, once every checksum has matched.
  virtual Result<size_t> Read(std::span<char> buffer) = 0;
};

// Reads gzip, zstd, xz and bzip2, and passes anything else through. `file` must outlive it.
// `head` is its first few bytes.
Result<std::unique_ptr<Decompressor>> OpenDecompressor(const Fd& file, std::string_view head);

}  // namespace bulkhead::helper
