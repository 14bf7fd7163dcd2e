// Mounts as descriptors. A mount is made detached, and is visible nowhere until it is attached.
#pragma once

#include <sys/mount.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/dir.h"

namespace bulkhead::jail {

constexpr unsigned kInert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;

// Each option is "name" or "name=value".
Result<Dir> NewMount(const char* type, const std::vector<std::string>& options,
                     unsigned attributes);

// A bind mount of what `source` refers to, which must be in the caller's mount namespace.
Result<Dir> CloneMount(const Fd& source, unsigned attributes, bool with_submounts = false);

// Shows stored ids as the host ids that `user_namespace` gives them. Comes before attaching.
Result<> MapIds(const Dir& mount, const Fd& user_namespace);

// Attaches a detached mount, or moves an attached one. `path` may hold no symlink.
Result<> AttachMount(const Dir& mount, const Dir& parent, const std::string& path);
// Takes it out of the tree. It lives on while a descriptor refers to it.
Result<> DetachMount(const Dir& mount);

Result<> MakeReadOnly(const Dir& mount);

// Makes an attached mount the root of every process in this namespace, and drops the old root.
Result<> PivotInto(const Dir& root);

// Leaves the shared namespace for a copy. Nothing mounted there spreads to another.
Result<> UnshareMounts();

// A path for calls that take no descriptor. It tells a sandbox nothing about the host.
std::string PathOf(const Fd& fd);

}  // namespace bulkhead::jail
