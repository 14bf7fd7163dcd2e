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

Result<UserNamespace> MakeUserNamespace(IdRange users, IdRange groups, const Dir* cgroup_root) {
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
  ASSIGN_OR_RETURN(const Dir proc, Dir::Open(folder));
  RETURN_IF_ERROR(proc.WriteFile("uid_map", MapLine(users)));
  RETURN_IF_ERROR(proc.WriteFile("gid_map", MapLine(groups)));
  UserNamespace made;
  ASSIGN_OR_RETURN(made.user, OpenPath(folder + "/ns/user", O_RDONLY));
  if (cgroup_root) {
    ASSIGN_OR_RETURN(made.cgroup, OpenPath(folder + "/ns/cgroup", O_RDONLY));
  }
  return made;
}

}  // namespace bulkhead::jail
