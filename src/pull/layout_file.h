// Writes a tar of an OCI layout whose blobs may arrive in any order.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace bulkhead::pull {

class LayoutFile {
 public:
  // `file` is empty, and must outlive it.
  explicit LayoutFile(const Fd& file) : file_(file) {}

  Result<> Add(const std::string& name, std::string_view content);
  // Gives the offset at which the content is to be written.
  Result<uint64_t> Reserve(const std::string& name, uint64_t size);
  Result<> Finish() const;

  // Safe on any thread.
  Result<> WriteAt(uint64_t offset, std::string_view bytes) const;

 private:
  const Fd& file_;
  uint64_t end_ = 0;
};

std::string BlobName(std::string_view digest);

}  // namespace bulkhead::pull
