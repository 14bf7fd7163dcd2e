#include "jail/user_namespace.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "jail/process.h"

namespace bulkhead::jail {
namespace {

std::string MapLine(IdRange range) {
  return fmt::format("{} {} {}\n", range.inside, range.outside, range.count);
}

}  // namespace

Result<> UserNamespace::Map(IdRange users, IdRange groups) {
  Result<> mapped = WriteAll(std::exchange(uid_map, {}), MapLine(users));
  if (mapped) mapped = WriteAll(std::exchange(gid_map, {}), MapLine(groups));
  return mapped ? mapped : Within("cannot map a sandbox's ids", mapped.error());
}

Result<UserNamespace> MakeUserNamespace(const Dir* cgroup_root) {
  // A namespace is born with a process. This one only waits to be killed.
  const pid_t parent = getpid();
  const Result<Process> holder =
      Process::Start(CLONE_NEWUSER | (cgroup_root ? CLONE_NEWCGROUP : 0), cgroup_root, [&] {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent) pause();
        return Result<>();
      });
  if (!holder && holder.error().system_error == ENOSPC) {
    return Fail(Code::kUnavailable,
                "this host allows no more user namespaces; raise user.max_user_namespaces");
  }
  if (!holder) return Failure(holder.error());
  const std::string folder = fmt::format("/proc/{}", holder->pid());
  UserNamespace made;
  ASSIGN_OR_RETURN(made.uid_map, OpenPath(folder + "/uid_map", O_WRONLY));
  ASSIGN_OR_RETURN(made.gid_map, OpenPath(folder + "/gid_map", O_WRONLY));
  ASSIGN_OR_RETURN(made.user, OpenPath(folder + "/ns/user", O_RDONLY));
  if (cgroup_root) {
    ASSIGN_OR_RETURN(made.cgroup, OpenPath(folder + "/ns/cgroup", O_RDONLY));
  }
  return made;
}

}  // namespace bulkhead::jail
