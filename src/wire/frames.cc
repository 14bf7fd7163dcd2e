#include "wire/frames.h"

#include <utility>

namespace bulkhead::wire {

void FrameReader::Feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(consumed_, 0));
  buffer_ += bytes;
}

Result<std::optional<std::string_view>> FrameReader::NextBody() {
  constexpr size_t kPrefix = sizeof(uint32_t);
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  if (rest.size() < kPrefix) return std::nullopt;
  ASSIGN_OR_RETURN(const uint32_t length, Decode<uint32_t>(rest.substr(0, kPrefix)));
  if (length > max_frame_bytes_) {
    return Fail(Code::kTooLarge, "a frame of {} bytes is over the limit of {}", length,
                max_frame_bytes_);
  }
  if (rest.size() - kPrefix < length) return std::nullopt;
  consumed_ += kPrefix + length;
  return rest.substr(kPrefix, length);
}

}  // namespace bulkhead::wire
