#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "wire/network_protocol.h"

namespace bulkhead::wire {

// Decides when the receiver of a stream grants credit. A few busy streams get a wide window, so
// that downloads are fast while a receiver with many stalled streams still holds little.
class StreamWindow {
 public:
  // One for all the streams of a receiver. Each wide window holds a copy.
  using Share = std::shared_ptr<const bool>;

  static constexpr uint32_t kWideBytes = 512 * 1024;
  static constexpr long kMostWide = 8;

  // Records bytes that the receiver no longer holds. Returns the credit to grant now, or 0.
  uint32_t Release(size_t bytes, const Share& share) {
    owed_ += static_cast<uint32_t>(bytes);
    if (owed_ < (wide_ ? kWideBytes : kStreamWindowBytes) / 4) return 0;
    if (!wide_ && share.use_count() <= kMostWide) {
      wide_ = share;
      owed_ += kWideBytes - kStreamWindowBytes;
    }
    return std::exchange(owed_, 0);
  }

 private:
  Share wide_;
  uint32_t owed_ = 0;
};

}  // namespace bulkhead::wire
