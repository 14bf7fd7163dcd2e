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
  Fd cgroup;   // Only if a root was given for it.
  Fd uid_map;  // These two are open until the ids are mapped.
  Fd gid_map;

  // Once only. It works while processes are inside, which until then have no id.
  Result<> Map(IdRange users, IdRange groups);
};

// Namespaces with no process or id in them yet. With a v2 `cgroup_root`, which must not have
// delegated its controllers, also a cgroup namespace that is rooted there.
Result<UserNamespace> MakeUserNamespace(const Dir* cgroup_root = nullptr);

}  // namespace bulkhead::jail
