#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "base/fd.h"
#include "gate/logs/tail.h"
#include "model/job_result.h"
#include "model/log_frame.h"

namespace bulkhead {

// Writes the log of one generation of a job. Not thread-safe.
//
// All streams share `max_log`. Output within it is kept exactly; past it the start and the end are
// kept, with a kGap frame between them. The last min(max_log / 2, 1 MiB) of the budget therefore
// stays in memory, and reaches the file only at Close.
//
// After a failed write the file still ends on a whole frame. All later output counts as dropped,
// and Append and Close go on returning that error.
class LogCollector {
 public:
  // Returns an empty file, open for writing, and for reading if readers are to share file().
  // Called once, when there is first something to write.
  using CreateFile = std::function<Result<Fd>()>;

  LogCollector(uint32_t generation, uint64_t max_log, CreateFile create_file);

  // `kind` is kStdout, kStderr or kPrepare. Bytes of another generation, and any after Close, are
  // refused with kConflict and count for nothing.
  Result<> Append(FrameKind kind, uint32_t generation, uint16_t step, std::string_view bytes);
  // Writes what was held back. Does not sync. Safe to repeat.
  Result<> Close();

  bool closed() const { return closed_; }
  const LogTotals& totals() const { return totals_; }
  // The file holds whole frames up to here, and they never change.
  uint64_t readable_bytes() const { return readable_bytes_; }
  // Empty until something is written. Stays open after Close.
  const Fd& file() const { return file_; }

 private:
  void Keep(FrameKind kind, uint16_t step, std::string_view bytes);
  void Write(std::string_view frames, uint64_t workload_bytes);
  Result<> WriteToFile(std::string_view frames);

  uint32_t generation_;
  uint64_t head_room_;
  LogTail tail_;
  CreateFile create_file_;
  Fd file_;
  uint64_t readable_bytes_ = 0;
  LogTotals totals_;
  Result<> health_;
  bool closed_ = false;
};

}  // namespace bulkhead
