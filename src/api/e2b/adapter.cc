#include "api/e2b/adapter.h"

#include <array>

#include "api/e2b/agent.h"
#include "api/e2b/control.h"
#include "api/e2b/traffic.h"
#include "api/router.h"
#include "base/log.h"
#include "http/response.h"

namespace bulkhead::api::e2b {
namespace {

constexpr std::string_view kKeyHeader = "X-API-Key";

bool IsForControlPlane(const http::Request& request) {
  constexpr auto kOurs = std::to_array<std::string_view>({"sandboxes", "snapshots", "templates"});
  constexpr auto kNative =
      std::to_array<std::string_view>({"v1", "healthz", "readyz", "metrics", "openapi.json"});
  const std::vector<std::string>& path = request.target.path;
  if (path.empty()) return false;
  const std::string& first = path.size() > 1 && path[0] == "v2" ? path[1] : path[0];
  if (std::ranges::count(kOurs, first) > 0) return true;
  return request.Header(kKeyHeader) && std::ranges::count(kNative, path[0]) == 0;
}

// `asked` is for the audit trail.
Task<Result<>> ServeControlPlane(ControlCall& call, std::string& asked) {
  const http::Request& request = call.exchange.request();
  const ControlRoute* found = nullptr;
  for (const auto& routes : {CreationRoutes(), LifecycleRoutes(), ListRoutes()}) {
    for (const ControlRoute& route : routes) {
      if (found != nullptr || route.method != request.method) continue;
      auto operands = MatchPath(route.path, request.target.path);
      if (!operands) continue;
      found = &route;
      call.operands = std::move(*operands);
      asked = fmt::format("{} {}", route.method, route.path);
    }
  }

  const std::optional<std::string_view> key = request.Header(kKeyHeader);
  if (!key) co_return Fail(Code::kUnauthenticated, "a tenant's token is needed, as X-API-Key");
  CO_ASSIGN_OR_RETURN(const TokenRecord token, call.service.tokens().Authenticate(*key));
  call.key_id = token.id;
  CO_ASSIGN_OR_RETURN(const Tokens::Visit visit, EnterAs(call, token));
  if (found == nullptr) co_return co_await SendUnsupported(call.exchange);
  co_return co_await found->handler(call);
}

}  // namespace

std::shared_ptr<SandboxMemory> Memory::Of(const Sessions::Ref& session) {
  std::shared_ptr<SandboxMemory>& memory = sandboxes_[session->id];
  if (!memory) {
    memory = std::make_shared<SandboxMemory>();
    Spawn(loop_, DropAtEnd(session));
  }
  return memory;
}

Task<> Memory::DropAtEnd(Sessions::Ref session) {
  co_await session->changed->Until([&] { return session->state == SessionState::kEnded; });
  sandboxes_.erase(session->id);
}

bool Adapter::Claims(const http::Request& request) const {
  return FindDestination(request, service_.config().domain) || IsForControlPlane(request);
}

Task<> Adapter::Serve(http::Exchange& exchange) {
  ControlCall call{{service_, daemon_, exchange}, memory_};
  call.actor = exchange.peer();
  const std::optional<Destination> destination =
      FindDestination(exchange.request(), service_.config().domain);
  std::string asked = destination ? "an E2B sandbox's port" : "no route";
  Result<> served;
  if (destination) {
    served = co_await ServeTraffic(call, memory_, *destination);
  } else {
    served = co_await ServeControlPlane(call, asked);
  }
  if (served) co_return;
  const Error& error = served.error();
  if (error.code == Code::kInternal) LogIfError(served);
  if (exchange.begun()) co_return;
  ForgetDisconnect(exchange);
  NoteIfRefused(call, asked, error);
  if (destination && destination->port == kAgentPort && IsRpc(exchange.request())) {
    std::ignore = co_await SendRpcError(exchange, error);
  } else {
    std::ignore = co_await SendError(exchange, http::StatusFor(error.code), error.message);
  }
}

}  // namespace bulkhead::api::e2b
