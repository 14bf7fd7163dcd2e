// Other sandboxes, each set up to run /bin/true from the machine's /usr as the `host` image does.
#pragma once

#include <optional>

#include "check/child.h"
#include "check/workspace.h"
#include "model/json.h"

namespace bulkhead::check {

struct PeerCalls {
  Call run;
  std::optional<Call> clean_up;  // Removes what a failed or interrupted `run` left.
};

// Every namespace, and neither limits nor a seccomp filter.
Result<PeerCalls> SetUpBubblewrap(const Workspace& workspace);

// Bulkhead's default memory, CPU and process limits, and its list of system calls. Those that run
// at the same time need different names.
Result<PeerCalls> SetUpRunc(const Workspace& workspace, const std::string& name = "runc");

// Those limits too, and no network. `settings` is the `runtime_settings` of a gvisor job's record.
Result<PeerCalls> SetUpRunsc(const Workspace& workspace, const std::string& program,
                             const json::value& settings);

}  // namespace bulkhead::check
