// The framing of a job's log, on disk and in an attach stream. See docs/http-api.md.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace bulkhead {

enum class FrameKind : uint8_t {
  kStdout = 1,
  kStderr = 2,
  kPrepare = 3,  // Both outputs of the dependency step.
  kGap = 4,      // JSON, where --max-log cut something out: {"dropped_bytes": N}.
  // In an attach stream only:
  kJob = 5,     // JSON: the result so far. Opens each generation.
  kResult = 6,  // JSON: the final result. Ends the stream.
};

struct FrameHeader {
  static constexpr size_t kSize = 8;

  FrameKind kind = FrameKind::kStdout;
  uint8_t generation = 0;
  uint16_t step = 0;  // 0 for the dependency step, then from 1 in the order of the result's steps.
  uint32_t length = 0;

  std::array<char, kSize> Encode() const;
  // `bytes` has at least kSize. The kind is not checked: readers skip kinds they do not know.
  static FrameHeader Decode(std::string_view bytes);
};

std::string EncodeFrame(FrameKind kind, uint32_t generation, uint16_t step,
                        std::string_view payload);

}  // namespace bulkhead
