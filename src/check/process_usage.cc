#include "check/process_usage.h"

#include "base/dir.h"
#include "base/text.h"
#include "cli/text.h"
#include "model/units.h"

namespace bulkhead::check {

Result<uint64_t> MemoryBytesOf(pid_t pid, std::string_view label) {
  ASSIGN_OR_RETURN(const std::string status, ReadPath(fmt::format("/proc/{}/status", pid), kMiB));
  for (const std::string_view line : Split(status, '\n')) {
    if (!line.starts_with(label)) continue;
    const std::string_view amount = cli::Trimmed(line.substr(label.size()));
    ASSIGN_OR_RETURN(const uint64_t kibibytes, ParseCount(amount.substr(0, amount.find(' '))));
    return kibibytes * kKiB;
  }
  return Fail(Code::kUnavailable, "the kernel does not report the daemon's memory");
}

Result<size_t> CountDescriptorsOf(pid_t pid) {
  ASSIGN_OR_RETURN(const Dir folder, Dir::Open(fmt::format("/proc/{}/fd", pid)));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder.List());
  return names.size();
}

}  // namespace bulkhead::check
