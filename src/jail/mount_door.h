#pragma once

#include <fcntl.h>
#include <sched.h>

#include <functional>

#include "base/fd.h"
#include "base/rollback.h"

namespace bulkhead::jail {

// A keeper's way into its sandbox's mount namespace. Holding it also keeps the unmounting out of
// the last process's exit, which the daemon is waiting for.
class MountDoor {
 public:
  Result<> Open(pid_t sandbox) {
    ASSIGN_OR_RETURN(outside_, OpenPath("/proc/self/ns/mnt", O_RDONLY));
    ASSIGN_OR_RETURN(inside_, OpenPath(fmt::format("/proc/{}/ns/mnt", sandbox), O_RDONLY));
    return {};
  }

  Result<> Visit(const std::function<Result<>()>& work) const {
    RETURN_IF_ERROR(Checked(setns(inside_.get(), CLONE_NEWNS), "cannot enter the sandbox"));
    // The keeper is the host's root, and must not stay where a tenant's files are the root.
    const Rollback leave([&] { CHECK(setns(outside_.get(), CLONE_NEWNS) == 0); });
    return work();
  }

 private:
  Fd outside_;
  Fd inside_;
};

}  // namespace bulkhead::jail
