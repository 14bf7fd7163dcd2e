#pragma once

#include <functional>
#include <string>

#include "runtime/jail_client.h"
#include "wire/helper_protocol.h"

namespace bulkhead {

// Has the confined helper unpack `archive` into `target`, an empty folder's path in the state
// folder. The helper is gone on return. After a failure the caller removes the folder.
// `abandoned` is asked now and then, and ends the work with kCancelled.
Task<Result<>> Unpack(JailClient& jail, const Fd& archive, std::string target,
                      wire::UnpackRequest request, std::function<bool()> abandoned = nullptr);

}  // namespace bulkhead
