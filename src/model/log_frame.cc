#include "model/log_frame.h"

namespace bulkhead {

std::array<char, FrameHeader::kSize> FrameHeader::Encode() const {
  const auto byte = [](uint32_t value) { return static_cast<char>(value & 0xff); };
  return {static_cast<char>(kind), byte(generation),    byte(step >> 8U),   byte(step),
          byte(length >> 24U),     byte(length >> 16U), byte(length >> 8U), byte(length)};
}

FrameHeader FrameHeader::Decode(std::string_view bytes) {
  const auto byte = [&](size_t index) -> uint32_t { return static_cast<uint8_t>(bytes[index]); };
  return {.kind = static_cast<FrameKind>(byte(0)),
          .generation = static_cast<uint8_t>(byte(1)),
          .step = static_cast<uint16_t>(byte(2) << 8U | byte(3)),
          .length = byte(4) << 24U | byte(5) << 16U | byte(6) << 8U | byte(7)};
}

std::string EncodeFrame(FrameKind kind, uint32_t generation, uint16_t step,
                        std::string_view payload) {
  const auto header = FrameHeader{kind, static_cast<uint8_t>(generation), step,
                                  static_cast<uint32_t>(payload.size())}
                          .Encode();
  std::string frame;
  frame.reserve(header.size() + payload.size());
  return frame.append(header.data(), header.size()).append(payload);
}

}  // namespace bulkhead
