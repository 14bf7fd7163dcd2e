#include "guest/lineage.h"

#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <set>

#include "base/fd.h"
#include "guest/folders.h"

namespace bulkhead::guest {
namespace {

// Far above any memory, for the programs that do look at the limit.
constexpr rlim_t kFirstMark = rlim_t{1} << 50;
constexpr int kMaxRounds = 100;

bool Belongs(pid_t pid, const std::string& mark, const std::set<pid_t>& found) {
  const auto read = [&](const char* name) {
    return ReadPath(fmt::format("/proc/{}/{}", pid, name), 8192).value_or("");
  };
  // PID (NAME) STATE PARENT GROUP SESSION
  const std::string status = read("stat");
  const size_t name_end = status.rfind(')');
  if (name_end == std::string::npos || status.size() < name_end + 4) return false;
  const char* next = &status[name_end + 4];
  for (int field = 0; field < 3; ++field) {
    char* end = nullptr;
    if (found.contains(static_cast<pid_t>(std::strtol(next, &end, 10)))) return true;
    next = end;
  }
  return read("limits").contains(mark);
}

}  // namespace

Result<> JoinLineage(uint32_t command) {
  const rlimit mark{kFirstMark + command, kFirstMark + command};
  return Checked(setrlimit(RLIMIT_RSS, &mark), "cannot mark a process");
}

std::optional<uint32_t> OwnLineage() {
  rlimit mark{};
  if (getrlimit(RLIMIT_RSS, &mark) != 0 || mark.rlim_max - kFirstMark > UINT32_MAX) return {};
  return static_cast<uint32_t>(mark.rlim_max - kFirstMark);
}

// All are stopped before any is killed, or a fork bomb would fill each place that came free.
void KillLineage(uint32_t command, pid_t leader) {
  const std::string mark = fmt::format(" {} ", kFirstMark + command);
  std::set<pid_t> found;
  const auto take = [&](pid_t pid) {
    kill(pid, SIGSTOP);
    found.insert(pid);
  };
  if (leader != 0) take(leader);
  for (int round = 0; round < kMaxRounds; ++round) {
    const size_t before = found.size();
    for (const std::string& name : NamesIn("/proc").value_or(std::vector<std::string>())) {
      const auto pid = static_cast<pid_t>(std::strtol(name.c_str(), nullptr, 10));
      if (pid > 1 && !found.contains(pid) && Belongs(pid, mark, found)) take(pid);
    }
    if (found.size() == before) break;
  }
  for (const pid_t pid : found) kill(pid, SIGKILL);
}

}  // namespace bulkhead::guest
