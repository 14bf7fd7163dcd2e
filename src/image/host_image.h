// The `host` image: the machine's /usr, read-only, under a root that holds nothing else of it.
// `host_root` is the machine's "/".
#pragma once

#include <string>

#include "base/dir.h"

namespace bulkhead {

// "sha256:...", which changes when the host's packages do. Costs a few stat calls, reads no file.
Result<std::string> HostImageDigest(const Dir& host_root);

// Fills `empty_root`, whose own mode becomes 0755. Its `usr` is an empty folder on which the jail
// binds the host's. A host whose /bin, /sbin or /lib is not a link into /usr is kUnavailable.
// A failure may leave part of the tree behind.
Result<> BuildHostImage(const Dir& host_root, const Dir& empty_root);

}  // namespace bulkhead
