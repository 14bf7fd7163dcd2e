#include "gate/logs/reader.h"

#include <algorithm>
#include <string_view>

#include "gate/logs/log_file.h"

namespace bulkhead {
namespace {

constexpr size_t kFramesPerBatch = 4096;
// A batch ends with the frame that takes it past this.
constexpr size_t kBatchBytes = 256 * 1024 - FrameHeader::kSize;

// The first `end` bytes of a log file. It reads a page ahead, so that tiny frames do not cost a
// system call each.
class LogWindow {
 public:
  LogWindow(const Fd& file, uint64_t end) : file_(file), end_(end) {}

  // Nothing if no whole frame starts there.
  Result<std::optional<FrameHeader>> HeaderAt(uint64_t position) {
    if (position + FrameHeader::kSize > end_) return std::nullopt;
    ASSIGN_OR_RETURN(const std::string_view bytes, BytesAt(position, FrameHeader::kSize));
    const FrameHeader header = FrameHeader::Decode(bytes);
    // Zeros are what a crash leaves where the file's size reached the disk but its data did not.
    if (bytes[0] == 0 || position + FrameHeader::kSize + header.length > end_) return std::nullopt;
    if (header.length > kMaxLogPayload) {
      return Fail(Code::kInternal, "the log is damaged at byte {}", position);
    }
    return header;
  }

  // Valid until the next call.
  Result<std::string_view> BytesAt(uint64_t position, size_t count) {
    if (position < start_ || position + count > start_ + bytes_.size()) {
      constexpr uint64_t kReadAhead = 4096;
      start_ = position;
      bytes_.resize(std::min(std::max(count, kReadAhead), end_ - position));
      ASSIGN_OR_RETURN(const size_t got, ReadAt(file_, bytes_, position));
      if (got < bytes_.size()) return Fail(Code::kInternal, "the log is shorter than it was");
    }
    return std::string_view(bytes_).substr(position - start_, count);
  }

 private:
  const Fd& file_;
  uint64_t end_;
  uint64_t start_ = 0;
  std::string bytes_;
};

// How many bytes at the end of the frame pass. What it skips is taken off the filter's offset.
size_t PassingBytes(const FrameHeader& header, LogFilter& filter) {
  if (header.kind != filter.stream || header.step != filter.step.value_or(header.step)) return 0;
  const uint64_t skipped = std::min<uint64_t>(filter.offset, header.length);
  filter.offset -= skipped;
  return header.length - skipped;
}

}  // namespace

Result<LogBatch> LogReader::Read(const Fd& file, uint64_t end) {
  LogWindow window(file, end);
  LogBatch batch;
  for (size_t frames = 0; frames < kFramesPerBatch && batch.bytes.size() < kBatchBytes; ++frames) {
    ASSIGN_OR_RETURN(const std::optional<FrameHeader> header, window.HeaderAt(position_));
    batch.caught_up = !header;
    if (!header) break;
    const size_t frame_bytes = FrameHeader::kSize + header->length;
    const size_t wanted = filter_ ? PassingBytes(*header, *filter_) : frame_bytes;
    position_ += frame_bytes;
    if (wanted == 0) continue;
    ASSIGN_OR_RETURN(const std::string_view bytes, window.BytesAt(position_ - wanted, wanted));
    batch.bytes += bytes;
  }
  return batch;
}

Result<LogTotals> RecountLog(const Fd& file) {
  ASSIGN_OR_RETURN(const struct stat info, Stat(file));
  LogWindow window(file, static_cast<uint64_t>(info.st_size));
  LogTotals totals;
  for (uint64_t position = 0;;) {
    ASSIGN_OR_RETURN(const std::optional<FrameHeader> header, window.HeaderAt(position));
    if (!header) return totals;
    position += FrameHeader::kSize;
    if (uint64_t* const total = StreamTotal(totals, header->kind)) {
      *total += header->length;
    } else if (header->kind == FrameKind::kGap) {
      ASSIGN_OR_RETURN(const std::string_view gap, window.BytesAt(position, header->length));
      totals.dropped_bytes += DecodeGap(gap);
    }
    position += header->length;
  }
}

}  // namespace bulkhead
