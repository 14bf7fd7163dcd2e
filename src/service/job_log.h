// One generation's log, whether it is still being written or was left by an earlier run.
#pragma once

#include <memory>
#include <optional>

#include "base/dir.h"
#include "gate/logs/collector.h"

namespace bulkhead {

class JobLog {
 public:
  // The state folder outlives the log. No file is made until there is something to write.
  static std::shared_ptr<JobLog> Create(const Dir& state, const std::string& job_path,
                                        uint32_t generation, uint64_t max_log);
  // A generation that wrote nothing has an empty log.
  static Result<std::shared_ptr<JobLog>> OpenStored(const Dir& state, const std::string& job_path,
                                                    uint32_t generation);

  // Null in a stored log.
  LogCollector* collector() { return collector_ ? &*collector_ : nullptr; }

  // What a LogReader needs.
  const Fd& file() const { return collector_ ? collector_->file() : stored_; }
  uint64_t end() const { return collector_ ? collector_->readable_bytes() : stored_bytes_; }
  bool complete() const { return !collector_ || collector_->closed(); }

 private:
  std::optional<LogCollector> collector_;
  Fd stored_;
  uint64_t stored_bytes_ = 0;
};

}  // namespace bulkhead
