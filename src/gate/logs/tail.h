#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "model/log_frame.h"

namespace bulkhead {

// The newest bytes of the three streams, within one capacity. The stream that holds most gives way
// first, so a flood on one does not push out the few lines of another.
class LogTail {
 public:
  explicit LogTail(size_t capacity) : capacity_(capacity) {}

  // `stream` is kStdout, kStderr or kPrepare. Returns how many bytes were pushed out. The chunk is
  // held whole for a moment, so the caller bounds its size.
  size_t Append(FrameKind stream, uint16_t step, std::string_view bytes);

  size_t size() const;

  // Empties the tail into frames, in order of arrival. Streams that took thousands of turns are
  // interleaved more coarsely than they came; each stream's own bytes are exact.
  std::string TakeFrames(uint32_t generation);

 private:
  struct Run {
    uint64_t order;
    size_t length;
    uint16_t step;
  };
  struct Stream {
    FrameKind kind;
    std::deque<char> bytes;
    std::deque<Run> runs;

    void DropOldest(size_t count);
  };

  void Shrink();
  Stream* WithOldestRun();

  size_t capacity_;
  uint64_t last_order_ = 0;
  std::array<Stream, 3> streams_{
      {{.kind = FrameKind::kStdout}, {.kind = FrameKind::kStderr}, {.kind = FrameKind::kPrepare}}};
};

}  // namespace bulkhead
