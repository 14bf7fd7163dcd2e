// Turning an Exec into a process that has nothing of the agent's.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <vector>

#include "base/fd.h"
#include "wire/guest_protocol.h"

namespace bulkhead::guest {

// The way into what bounds the workload, which the agent itself stays out of.
struct WorkloadBounds {
  Fd cgroup;                   // v2
  std::vector<Fd> task_files;  // v1
  bool deny_clone3 = false;
  bool one_id = false;  // The agent has the job's user already, and there is no other.
  std::optional<uint64_t> max_processes;  // Of one user, where there is no cgroup.
};

struct StartFailure {
  wire::StartStage stage = wire::StartStage::kStarted;
  int system_error = 0;
};

struct Child {
  pid_t pid = 0;
  // Our ends of its descriptors 0 to 2, non-blocking. Absent where there is no pipe.
  std::array<Fd, 3> pipes;
  // Once the child has ended, holds a StartFailure if it never reached its program.
  Fd report;
};

// Returns without waiting for the program to load.
Result<Child> Spawn(const wire::Exec& exec, const WorkloadBounds& bounds);

}  // namespace bulkhead::guest
