// What E2B's agent does inside a sandbox, done by the daemon with the session's own means.
#pragma once

#include <span>

#include "api/e2b/fields.h"
#include "api/e2b/frames.h"
#include "api/e2b/memory.h"
#include "api/e2b/replies.h"

namespace bulkhead::api::e2b {

Task<Result<>> ServeAgent(const SandboxCall& call, Memory& memory);

bool IsRpc(const http::Request& request);
// In the form that the call's kind wants, unary or streaming.
Task<Result<>> SendRpcError(http::Exchange& exchange, Error error);

struct AgentCall : SandboxCall {
  Memory& memory;
  std::string user;  // Empty for the session's.

  SessionFiles files() const;
  // Connect-Timeout-Ms. Zero for none.
  Result<std::chrono::milliseconds> Timeout() const;
};

// A relative path counts from the user's home.
std::string FromHome(const std::string& path);

// The messages of a streaming request.
class MessageReader {
 public:
  explicit MessageReader(http::Exchange& exchange) : exchange_(exchange) {}
  // Nothing at the body's end.
  Task<Result<std::optional<Fields>>> Next(http::Patience patience);

 private:
  http::Exchange& exchange_;
  FrameParser parser_;
};

// A streamed response, which begins with the first message.
class EventStream {
 public:
  // It is to end with kTimedOut after `timeout`, unless that is zero.
  EventStream(http::Exchange& exchange, std::chrono::milliseconds timeout);

  // Fails once the timeout has passed.
  Task<Result<>> Send(std::string_view json);
  // When to stop waiting for an event, and send a keepalive.
  Clock::time_point due() const { return std::min(deadline_, last_sent_ + keepalive_); }
  // kUnavailable leaves the stream cut short, from which clients learn that the sandbox has gone.
  Task<Result<>> End(Result<> outcome);

 private:
  http::Exchange& exchange_;
  Clock::time_point last_sent_ = Clock::now();
  Clock::time_point deadline_;
  Clock::duration keepalive_;
};

// One handler is set. The first two get the request's only message, and the last reads its own.
struct RpcMethod {
  std::string_view name;
  Task<Result<json::object>> (*unary)(const AgentCall&, const Fields&) = nullptr;
  Task<Result<>> (*replies_itself)(const AgentCall&, const Fields&) = nullptr;
  Task<Result<>> (*reads_itself)(const AgentCall&) = nullptr;
};

std::span<const RpcMethod> ProcessMethods();
std::span<const RpcMethod> FilesystemMethods();

Task<Result<>> Download(const AgentCall& call);
Task<Result<>> ReceiveFiles(const AgentCall& call);

// Metadata is kept in extended attributes with this prefix.
constexpr std::string_view kMetadataPrefix = "e2b.";
// The name, the path and any metadata.
json::object BriefEntry(const wire::FileInfo& info);

}  // namespace bulkhead::api::e2b
