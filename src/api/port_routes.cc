// ANY /v1/sessions/{id}/ports/{port}/...
#include <charconv>

#include "api/call.h"
#include "api/port_proxy.h"
#include "base/escape.h"

namespace bulkhead::api {
namespace {

Result<PortTarget> TargetOf(const Call& call) {
  const std::string& number = call.operands.at(1);
  uint16_t port = 0;
  std::from_chars(number.data(), number.data() + number.size(), port);
  if (port == 0 || std::to_string(port) != number) {
    return Fail(Code::kInvalid, "the port must be a number from 1 to 65535, not {}",
                Quoted(number));
  }
  std::string prefix = fmt::format("/v1/sessions/{}/ports/{}", call.operands.at(0), port);
  const std::string& asked = call.exchange.request().raw_target;
  // The router lets slashes repeat.
  if (!asked.starts_with(prefix)) return Fail(Code::kNotFound, "there is no such route");
  std::string path = asked.substr(prefix.size());
  if (!path.starts_with('/')) path.insert(0, "/");
  return PortTarget{.port = port,
                    .path = std::move(path),
                    .host = fmt::format("localhost:{}", port),
                    .origin = Origin::kShared,
                    .prefix = std::move(prefix)};
}

Task<Result<>> Reach(const Call& call) {
  Sessions& sessions = call.service.sessions();
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session,
                      sessions.Find(call.tenant, {call.operands.at(0)}));
  CO_ASSIGN_OR_RETURN(PortTarget target, TargetOf(call));
  CO_ASSIGN_OR_RETURN(const auto live, co_await sessions.Enter(session, call.actor));
  Result<> served = co_await ProxyToPort(call.exchange, *live, std::move(target));
  if (served || served.error().code != Code::kUnavailable || call.exchange.begun())
    co_return served;
  co_return co_await call.exchange.RespondError(502, "bad_gateway", served.error().message);
}

constexpr Route kRoutes[] = {
    {"ANY", "/v1/sessions/*/ports/*/**", Access::kTenant, "", Reach},
};

}  // namespace

std::span<const Route> PortRoutes() { return kRoutes; }

}  // namespace bulkhead::api
