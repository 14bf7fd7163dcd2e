// Tools, described by tables that give both their schemas and the checks of their arguments.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/client.h"
#include "cli/fields.h"
#include "cli/mcp/cancellation.h"
#include "cli/mcp/grant.h"
#include "cli/mcp/own_sessions.h"
#include "cli/mcp/reply.h"

namespace bulkhead::cli::mcp {

// One use of a tool, on a thread of its own.
struct ToolCall {
  const Grant& grant;
  OwnSessions& sessions;
  Cancellation& cancellation;
  const json::value& arguments;  // They fit the tool's parameters.
  Client client;                 // Cancelling cuts its connections.
  Reply& reply;

  bool Has(std::string_view name) const { return !Field(arguments, name).is_null(); }
  std::string Get(std::string_view name) const { return Text(arguments, name); }
  // That of the argument `session`.
  Result<std::string> SessionRoute() const { return sessions.RouteOf(Get("session")); }
};

struct Parameter {
  enum Kind : uint8_t { kText, kRequiredText, kFlag, kCount, kTexts, kPairs };

  std::string_view name;
  Kind kind;
  std::string_view description;
};

constexpr Parameter kSessionParameter{"session", Parameter::kRequiredText,
                                      "The id from create_session"};

struct Tool {
  // What it does outside the sandboxes.
  enum Effect : uint8_t { kLooks, kChangesSandbox, kMayWriteHost };

  std::string_view name;
  std::string_view description;
  std::span<const Parameter> parameters;
  Effect effect;
  Result<> (*run)(ToolCall&);
};

// In sandbox_tools.cc and file_tools.cc.
std::span<const Tool> SandboxTools();
std::span<const Tool> FileTools();

json::array DescribeTools(const Grant& grant);
// Null if there is none.
const Tool* FindTool(std::string_view name);
// Gives the result of tools/call, which for a failure says why.
json::object RunTool(const Tool& tool, const json::value& arguments, const Grant& grant,
                     OwnSessions& sessions, Cancellation& cancellation);

}  // namespace bulkhead::cli::mcp
