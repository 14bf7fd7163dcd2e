// A request for something inside a sandbox: its agent, its interpreter or another port.
//
// Before a handler runs, the adapter has found the sandbox, checked the request's secret, counted
// the request against the API key that it was issued to, and entered the session. It cuts the
// exchange when that key is revoked or the session stops running, so a handler that waits on the
// sandbox must end its wait from Exchange::OnDisconnect.
//
// A handler that fails before it has begun a response leaves the response to the adapter, which
// gives the status of the error's code, or E2B's 502 if the sandbox no longer runs.
#pragma once

#include <memory>
#include <string_view>

#include "api/call.h"

namespace bulkhead::api::e2b {

constexpr uint16_t kAgentPort = 49983;
constexpr uint16_t kInterpreterPort = 49999;

// These two carry the sandbox's secrets, and are not to be passed into it.
constexpr std::string_view kAccessTokenHeader = "X-Access-Token";
constexpr std::string_view kTrafficTokenHeader = "E2B-Traffic-Access-Token";
constexpr std::string_view kSandboxIdHeader = "E2b-Sandbox-Id";
constexpr std::string_view kSandboxPortHeader = "E2b-Sandbox-Port";

// The tenant and the actor are those of the sandbox's API key. There are no operands.
struct SandboxCall : Call {
  Sessions::Ref session;
  std::shared_ptr<LiveSession> live;
};

// {"code": STATUS, "message": ...}
Task<Result<>> SendError(http::Exchange& exchange, int status, std::string_view message);

// For kInterpreterPort. The request had an access token, or for /contexts a traffic token.
Task<Result<>> ServeInterpreter(const SandboxCall& call);
// For every other port but the agent's, named by the two headers or by a host such as
// 8000-ID.DOMAIN. The request had one of the tokens, unless it came by a host below server.domain
// and the sandbox was not made with `allowPublicTraffic: false`.
Task<Result<>> ServePort(const SandboxCall& call, uint16_t port);

}  // namespace bulkhead::api::e2b
