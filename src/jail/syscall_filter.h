#pragma once

#include <linux/filter.h>

#include <vector>

#include "base/result.h"

namespace bulkhead::jail {

// A compiled seccomp program. Compiling takes tens of milliseconds and loading a fraction of one,
// so the jail compiles once and every sandbox loads the result.
class SyscallFilter {
 public:
  // The allow list of the container class. `with_clone3` is for an agent that needs the call to
  // enter a v2 cgroup, and then takes it away from the workload itself.
  static Result<SyscallFilter> ForContainer(bool with_clone3);

  // Applies to this process and all its descendants. Needs no_new_privs.
  Result<> Load() const;

 private:
  std::vector<sock_filter> program_;
};

}  // namespace bulkhead::jail
