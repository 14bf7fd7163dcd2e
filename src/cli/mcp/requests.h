// A tool's arguments as the API's fields, within the grant.
#pragma once

#include "cli/mcp/tool.h"

namespace bulkhead::cli::mcp {

// The host folder or file that the argument `name` gives, less `exclude` and `gitignore`.
Result<Body> PackArgument(const ToolCall& call, std::string_view name);

// What a job and a session share. Uploads the input.
Result<json::object> SandboxRequest(ToolCall& call);

// `command`, and `workdir` and `user` if they are asked for. `timeout` is left to the caller to
// place.
Result<json::object> CommandRequest(const ToolCall& call);
// Null unless one is asked for.
Result<json::value> TimeoutOf(const ToolCall& call);

}  // namespace bulkhead::cli::mcp
