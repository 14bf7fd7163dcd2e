#include "cli/mcp/requests.h"

#include <algorithm>

#include "base/escape.h"
#include "cli/pack.h"
#include "model/job_spec.h"

namespace bulkhead::cli::mcp {
namespace {

json::object& Section(json::object& request, std::string_view name) {
  json::value& section = request[name];
  return section.is_object() ? section.get_object() : section.emplace_object();
}

}  // namespace

Result<Body> PackArgument(const ToolCall& call, std::string_view name) {
  InputFilter filter{.gitignore = Flag(call.arguments, "gitignore")};
  for (const json::value& glob : List(call.arguments, "exclude")) {
    filter.exclude.push_back(Text(glob));
  }
  ASSIGN_OR_RETURN(Fd opened, call.grant.folders.Open(call.Get(name)));
  ASSIGN_OR_RETURN(const std::string path, call.grant.folders.Absolute(call.Get(name)));
  return PackInput(std::move(opened), path, std::move(filter));
}

Result<json::object> SandboxRequest(ToolCall& call) {
  const Grant& grant = call.grant;
  json::object request = grant.sandbox;
  if (!grant.images.empty()) request["image"] = grant.images.front();
  if (call.Has("image")) {
    if (std::ranges::count(grant.images, call.Get("image")) == 0) {
      return Fail(Code::kForbidden, "the server was not started with --image {}",
                  Quoted(call.Get("image")));
    }
    request["image"] = call.Get("image");
  }
  Section(request, "labels")[OwnSessions::kLabel] = call.sessions.mark();
  if (const json::object* variables = Field(call.arguments, "env").if_object()) {
    for (const auto& pair : *variables) Section(request, "env")[pair.key()] = pair.value();
  }
  if (call.Has("prepare")) {
    json::object& prepare = request["prepare"].emplace_object() = grant.prepare;
    prepare["command"] = call.Get("prepare");
    prepare["inputs"] = Field(call.arguments, "prepare_inputs");
  } else if (call.Has("prepare_inputs")) {
    return Fail(Code::kInvalid, "prepare_inputs has no effect without prepare");
  }
  if (call.Has("input")) {
    ASSIGN_OR_RETURN(const Body body, PackArgument(call, "input"));
    ASSIGN_OR_RETURN(const json::value stored, call.client.Upload("/v1/inputs", body));
    if (!IsDigest(Text(stored, "input"))) {
      return Fail(Code::kInvalid, "the server gave the input no digest");
    }
    request["input"] = Field(stored, "input");
  }
  return request;
}

Result<json::object> CommandRequest(const ToolCall& call) {
  json::object request;
  request["command"] = json::array{"/bin/sh", "-c", call.Get("command")};
  if (call.Has("workdir")) request["workdir"] = call.Get("workdir");
  if (Flag(call.arguments, "root")) {
    if (!call.grant.allow_root) {
      return Fail(Code::kForbidden, "the server was not started with --allow-root");
    }
    request["user"] = "root";
  }
  return request;
}

Result<json::value> TimeoutOf(const ToolCall& call) {
  if (!call.Has("timeout_seconds")) return json::value();
  const uint64_t seconds = Count(call.arguments, "timeout_seconds");
  const std::chrono::milliseconds most = call.grant.limits.timeout;
  // To the API, zero means no limit.
  if (seconds == 0 || seconds > static_cast<uint64_t>(most.count()) / 1000) {
    return Fail(Code::kForbidden, "timeout_seconds must be above 0, and within the --timeout of {}",
                FormatDuration(most));
  }
  return json::value(seconds);
}

}  // namespace bulkhead::cli::mcp
