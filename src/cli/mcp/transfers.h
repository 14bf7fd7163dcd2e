// Taking bytes from the daemon to the host or into a reply.
#pragma once

#include <functional>

#include "cli/mcp/tool.h"

namespace bulkhead::cli::mcp {

// Passes on the body of a GET. Fails once it has taken more than `room`, which it counts down: a
// sandbox can show far more than its disk holds.
Result<> Fetch(Client& client, const std::string& route, uint64_t& room, const Sink& sink);

// Writes a patch to the host path in the argument `name`, or without one shows it.
Result<> DeliverPatch(ToolCall& call, std::string_view name, const Content& patch);

// Lists the `rejected` of a result or a patch in the block `name`.
void QuoteRejected(Reply& reply, std::string_view name, const json::value& owner);

}  // namespace bulkhead::cli::mcp
