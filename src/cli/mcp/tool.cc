#include "cli/mcp/tool.h"

#include <algorithm>

#include "base/escape.h"

namespace bulkhead::cli::mcp {
namespace {

json::object SchemaOf(Parameter::Kind kind) {
  json::object text;
  text["type"] = "string";
  json::object schema = text;
  if (kind == Parameter::kFlag) schema["type"] = "boolean";
  if (kind == Parameter::kCount) schema = {{"type", "integer"}, {"minimum", 0}};
  if (kind == Parameter::kTexts) schema = {{"type", "array"}, {"items", text}};
  if (kind == Parameter::kPairs) schema = {{"type", "object"}, {"additionalProperties", text}};
  return schema;
}

bool Fits(const json::value& value, Parameter::Kind kind) {
  switch (kind) {
    case Parameter::kFlag:
      return value.is_bool();
    case Parameter::kCount:
      return value.is_int64() && value.get_int64() >= 0;
    case Parameter::kTexts:
      return value.is_array() && std::ranges::all_of(value.get_array(), &json::value::is_string);
    case Parameter::kPairs:
      return value.is_object() && std::ranges::all_of(value.get_object(), [](const auto& pair) {
               return pair.value().is_string();
             });
    case Parameter::kText:
    case Parameter::kRequiredText:
      break;
  }
  return value.is_string();
}

json::object Describe(const Tool& tool, const Grant& grant) {
  json::object properties;
  json::array required;
  for (const Parameter& parameter : tool.parameters) {
    // They would only be refused.
    if (parameter.name == "root" && !grant.allow_root) continue;
    if (parameter.name == "image" && grant.images.empty()) continue;
    json::object schema = SchemaOf(parameter.kind);
    schema["description"] = parameter.description;
    if (parameter.name == "image") {
      schema["enum"] = json::array(grant.images.begin(), grant.images.end());
    }
    properties[parameter.name] = std::move(schema);
    if (parameter.kind == Parameter::kRequiredText) required.emplace_back(parameter.name);
  }
  const bool networked = grant.sandbox.contains("allow") || grant.sandbox.contains("services") ||
                         grant.prepare.contains("allow");
  json::object described{{"name", tool.name}, {"description", tool.description}};
  described["inputSchema"] = {{"type", "object"},
                              {"properties", std::move(properties)},
                              {"required", std::move(required)},
                              {"additionalProperties", false}};
  described["annotations"] = {{"readOnlyHint", tool.effect == Tool::kLooks},
                              {"destructiveHint", tool.effect == Tool::kMayWriteHost},
                              {"openWorldHint", networked && tool.effect != Tool::kLooks}};
  return described;
}

Result<> CheckArguments(const Tool& tool, const json::value& arguments) {
  if (const json::object* given = arguments.if_object()) {
    for (const auto& pair : *given) {
      const std::string_view name = pair.key();
      if (std::ranges::count(tool.parameters, name, &Parameter::name) > 0) continue;
      return Fail(Code::kInvalid,
                  "{} has no argument {}; the class, network, user and limits are set by the flags "
                  "of `bulkhead mcp`",
                  tool.name, Quoted(name));
    }
  }
  for (const Parameter& parameter : tool.parameters) {
    const json::value& value = Field(arguments, parameter.name);
    if (value.is_null() && parameter.kind != Parameter::kRequiredText) continue;
    if (Fits(value, parameter.kind)) continue;
    return Fail(Code::kInvalid, "{} {} {}", parameter.name,
                value.is_null() ? "is required, as" : "must be",
                JsonText(SchemaOf(parameter.kind)));
  }
  return {};
}

}  // namespace

json::array DescribeTools(const Grant& grant) {
  json::array described;
  for (const std::span<const Tool> tools : {SandboxTools(), FileTools()}) {
    for (const Tool& tool : tools) described.push_back(Describe(tool, grant));
  }
  return described;
}

const Tool* FindTool(std::string_view name) {
  for (const std::span<const Tool> tools : {SandboxTools(), FileTools()}) {
    const auto found = std::ranges::find(tools, name, &Tool::name);
    if (found != tools.end()) return &*found;
  }
  return nullptr;
}

json::object RunTool(const Tool& tool, const json::value& arguments, const Grant& grant,
                     OwnSessions& sessions, Cancellation& cancellation) {
  Reply reply(grant.max_result);
  const auto run = [&]() -> Result<> {
    RETURN_IF_ERROR(CheckArguments(tool, arguments));
    ASSIGN_OR_RETURN(Client client, Client::FromEnvironment());
    client.OnConnect([&](const Fd& socket) { return cancellation.Watch(socket); });
    ToolCall call{grant, sessions, cancellation, arguments, std::move(client), reply};
    return tool.run(call);
  };
  if (const Result<> done = run(); !done) {
    reply.MarkFailed();
    reply.Say("The call failed.");
    // It may quote a name that a sandbox chose.
    reply.Quote("error", done.error().message);
  }
  return reply.ToJson();
}

}  // namespace bulkhead::cli::mcp
