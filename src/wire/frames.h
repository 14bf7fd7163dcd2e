// Length-prefixed messages on a byte stream.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/codec.h"

namespace bulkhead::wire {

template <typename Message>
void AppendFrame(std::string& stream, const Message& message) {
  const std::string body = Encode(message);
  stream += Encode(static_cast<uint32_t>(body.size()));
  stream += body;
}

// Puts frames back together, wherever the stream was split.
class FrameReader {
 public:
  explicit FrameReader(uint32_t max_frame_bytes) : max_frame_bytes_(max_frame_bytes) {}

  // Call Next until it gives nothing before feeding more: that bounds the memory held.
  void Feed(std::string_view bytes);

  // Nothing if the next frame is not whole yet. After an error the stream is of no further use.
  template <typename Message>
  Result<std::optional<Message>> Next() {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> body, NextBody());
    if (!body) return std::nullopt;
    ASSIGN_OR_RETURN(Message message, Decode<Message>(*body));
    return message;
  }

 private:
  Result<std::optional<std::string_view>> NextBody();

  uint32_t max_frame_bytes_;
  std::string buffer_;
  size_t consumed_ = 0;
};

}  // namespace bulkhead::wire
