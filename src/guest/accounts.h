#pragma once

#include <string>
#include <string_view>

#include "wire/errand_protocol.h"

namespace bulkhead::guest {

// By the sandbox's /etc/passwd and /etc/group as they are now. `user` is NAME or UID, optionally
// followed by :GROUP or :GID. Numbers and `root` need no entry. An unknown name is ENOENT.
Result<wire::Identity> Identify(std::string_view user);

// The number itself if it has no name.
std::string UserName(uint32_t uid);
std::string GroupName(uint32_t gid);

}  // namespace bulkhead::guest
