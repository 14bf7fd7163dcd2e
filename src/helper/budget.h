// Holds one unpacking to its limits. Every refusal is kTooLarge and names the limit.
#pragma once

#include <cstdint>

#include "wire/helper_protocol.h"

namespace bulkhead::helper {

class Budget {
 public:
  Budget(const wire::UnpackLimits& limits, uint64_t archive_bytes);

  // Call these before creating or writing. Replacing an entry gives nothing back.
  Result<> AddEntry();
  Result<> AddBytes(uint64_t count);
  Result<> CheckDepth(size_t names) const;

  // A tar can expand without bound in what is never written, such as headers and padding. This
  // holds all that has been decompressed to the same limits, less room for honest headers.
  Result<> CheckStream(uint64_t total) const;
  // An image has a tar for each layer, and they count together.
  void EndStream(uint64_t total) { earlier_streams_ += total; }

 private:
  Result<> CheckBytes(uint64_t total) const;

  wire::UnpackLimits limits_;
  uint64_t archive_bytes_;
  uint64_t entries_ = 0;
  uint64_t bytes_ = 0;
  uint64_t earlier_streams_ = 0;
};

}  // namespace bulkhead::helper
