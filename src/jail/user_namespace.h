#pragma once

#include <cstdint>

#include "base/dir.h"

namespace bulkhead::jail {

struct IdRange {
  uint32_t inside = 0;
  uint32_t outside = 0;
  uint32_t count = 1;
};

struct UserNamespace {
  Fd user;
  Fd cgroup;  // Only if a root was given for it.
};

// Namespaces with no process in them yet. With a v2 `cgroup_root`, which must not have delegated
// its controllers, also a cgroup namespace that is rooted there.
Result<UserNamespace> MakeUserNamespace(IdRange users, IdRange groups,
                                        const Dir* cgroup_root = nullptr);

}  // namespace bulkhead::jail
