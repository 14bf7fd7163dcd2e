#pragma once

#include <chrono>
#include <string>

#include "runtime/jail_client.h"
#include "wire/inspector_protocol.h"

namespace bulkhead {

// One of the two.
struct InspectionSource {
  Fd archive;        // Open for reading only.
  std::string tree;  // A folder's path in the state folder.
};

// Has the confined inspector answer `request`. It is gone on return. The answer is bounded, and is
// JSON only if the inspector is honest.
Task<Result<std::string>> RunInspector(JailClient& jail, InspectionSource source,
                                       wire::InspectRequest request,
                                       std::chrono::milliseconds timeout);

}  // namespace bulkhead
