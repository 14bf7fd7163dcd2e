// Without root, Bulkhead lives in a user namespace that has a single id: its user, as root. Every
// stored file and every process has that owner. This is the reduced profile of docs/rootless.md.
#pragma once

#include <sys/types.h>

#include "base/fd.h"

namespace bulkhead {

// Whether this process is in such a namespace. The first answer is kept, so the daemon must not
// ask before it has entered its own.
bool HasOneId();

// Changes the owner of `name` in a folder, or with no name of `file` itself. A symlink is not
// followed. An id that the namespace lacks leaves the one owner that there can be.
Result<> SetOwner(const Fd& file, uid_t uid, gid_t gid, const char* name = "");

}  // namespace bulkhead
