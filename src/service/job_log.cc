#include "service/job_log.h"

namespace bulkhead {
namespace {

std::string LogName(uint32_t generation) { return fmt::format("log.{}", generation); }

}  // namespace

std::shared_ptr<JobLog> JobLog::Create(const Dir& state, const std::string& job_path,
                                       uint32_t generation, uint64_t max_log) {
  auto log = std::make_shared<JobLog>();
  log->collector_.emplace(generation, max_log, [&state, job_path, generation]() -> Result<Fd> {
    ASSIGN_OR_RETURN(const Dir folder, state.MakeDirs(job_path));
    return folder.OpenBeneath(LogName(generation), O_RDWR | O_CREAT | O_TRUNC);
  });
  return log;
}

Result<std::shared_ptr<JobLog>> JobLog::OpenStored(const Dir& state, const std::string& job_path,
                                                   uint32_t generation) {
  auto log = std::make_shared<JobLog>();
  Result<Fd> file = state.OpenBeneath(job_path + "/" + LogName(generation), O_RDONLY);
  if (!file && file.error().system_error == ENOENT) return log;
  ASSIGN_OR_RETURN(log->stored_, std::move(file));
  ASSIGN_OR_RETURN(const struct stat status, Stat(log->stored_));
  log->stored_bytes_ = static_cast<uint64_t>(status.st_size);
  return log;
}

}  // namespace bulkhead
