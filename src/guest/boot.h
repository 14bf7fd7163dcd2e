// Brings a microVM's kernel from its initrd to where a snapshot is taken.
#pragma once

#include <map>
#include <string>

#include "base/dir.h"

namespace bulkhead::guest {

struct BootedMachine {
  Fd stream;
  Fd random;  // For feeding the kernel's generator.
  // By serial number. None is open yet, since the host will put other files behind them.
  std::map<std::string, std::string> drives;
  Dir workload_cgroup;
};

// Leaves /proc and /dev as a workload is to see them.
Result<BootedMachine> Boot();

}  // namespace bulkhead::guest
