// Reads what a LogCollector wrote. A last frame that a crash tore is treated as absent.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"
#include "model/job_result.h"
#include "model/log_frame.h"

namespace bulkhead {

struct LogFilter {
  FrameKind stream = FrameKind::kStdout;
  std::optional<uint16_t> step;
  uint64_t offset = 0;  // How many of the bytes that pass the filter to skip.
};

struct LogBatch {
  std::string bytes;       // May be empty though more follows, if the filter skipped a lot.
  bool caught_up = false;  // No whole frame is left before `end`. Until then, read again.
};

// A position in one log file, from its start.
class LogReader {
 public:
  // Yields whole frames, verbatim.
  LogReader() = default;
  // Yields the payload of one stream.
  explicit LogReader(LogFilter filter) : filter_(filter) {}

  // Does a bounded amount of work and returns at most 320 KiB. `end` is the collector's
  // readable_bytes() or the size of a finished file, and may grow from call to call. The file's
  // own position is not used, and the file need not be open while `end` is 0.
  Result<LogBatch> Read(const Fd& file, uint64_t end);

 private:
  std::optional<LogFilter> filter_;
  uint64_t position_ = 0;
};

// The totals of a log whose collector is gone. The file does not tell which stream lost the bytes
// of a gap, so each stream's total is what was kept of it.
Result<LogTotals> RecountLog(const Fd& file);

}  // namespace bulkhead
