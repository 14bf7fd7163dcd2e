// The file that a patch is written to, and its share of max_output.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "store/digest.h"

namespace bulkhead {

class PatchFile {
 public:
  // `file` outlives it. `too_large` is the error's sentence past `max_bytes`.
  PatchFile(const Fd& file, uint64_t max_bytes, std::string too_large)
      : file_(file), max_bytes_(max_bytes), too_large_(std::move(too_large)) {}

  Result<> Append(std::string_view text);
  // Content that is to be compressed counts at its full size, or a hole could take hours to read.
  Result<> CheckRoom(uint64_t content_bytes) const;
  Result<> Reserve(uint64_t content_bytes);
  // Gives its SHA-256.
  Result<std::string> Finish();

  uint64_t size() const { return size_; }

 private:
  Result<> Flush();

  const Fd& file_;
  uint64_t max_bytes_;
  std::string too_large_;
  uint64_t size_ = 0;
  uint64_t reserved_ = 0;
  std::string buffer_;
  Sha256 hash_;
};

}  // namespace bulkhead
