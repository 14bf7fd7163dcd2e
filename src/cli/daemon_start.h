// Starting bulkheadd for a state folder.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace bulkhead::cli {

// bulkheadd's path, then its --state and --config, both absolute. Without `config`, the file is
// the one that BULKHEAD_CONFIG names, if any.
Result<std::vector<std::string>> DaemonCommand(const std::string& state_folder,
                                               std::optional<std::string> config);

// Creates the state folder and starts a detached daemon there, until `connect` gives true. Many
// processes may call this at once. The daemon inherits nothing of the caller's.
Result<> StartDaemon(const std::string& state_folder, const std::function<Result<bool>()>& connect);

}  // namespace bulkhead::cli
