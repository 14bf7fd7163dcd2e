#include "api/router.h"

#include <algorithm>
#include <set>

#include "base/escape.h"
#include "base/log.h"
#include "base/self.h"
#include "base/text.h"
#include "model/state_folder.h"

namespace bulkhead::api {
namespace {

// Gives what the wildcards matched.
std::optional<std::vector<std::string>> Match(std::string_view pattern,
                                              std::span<const std::string> path) {
  std::vector<std::string> operands;
  for (const std::string_view wanted : Split(pattern, '/')) {
    if (path.empty()) return std::nullopt;
    if (wanted.starts_with('*')) {
      operands.push_back(path.front());
    } else if (wanted != path.front()) {
      return std::nullopt;
    }
    path = path.subspan(1);
    for (; wanted == "**" && !path.empty(); path = path.subspan(1)) {
      operands.back() += "/" + path.front();
    }
  }
  if (!path.empty()) return std::nullopt;
  return operands;
}

struct Lookup {
  const Route* route = nullptr;
  std::vector<std::string> operands;
  std::string allowed_methods;  // Of the routes that have this path but another method.
};

Lookup FindRoute(const http::Request& request) {
  Lookup lookup;
  for (const auto& routes : {JobRoutes(), StreamRoutes(), CatalogRoutes(), DaemonRoutes()}) {
    for (const Route& route : routes) {
      auto operands = Match(route.path, request.target.path);
      if (!operands) continue;
      if (route.method == request.method) return {&route, std::move(*operands)};
      if (!lookup.allowed_methods.empty()) lookup.allowed_methods += ", ";
      lookup.allowed_methods += route.method;
    }
  }
  return lookup;
}

Result<TenantId> Authenticate(Service& service, const http::Request& request) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view header = request.Header("Authorization").value_or("");
  if (!http::EqualsIgnoringCase(header.substr(0, kScheme.size()), kScheme)) {
    return Fail(Code::kUnauthenticated, "a token is needed, as `Authorization: Bearer TOKEN`");
  }
  return service.tokens().Authenticate(header.substr(kScheme.size()));
}

Result<> CheckParameters(const Route& route, const http::Request& request) {
  const std::vector<std::string_view> known = Split(route.parameters, ' ');
  std::set<std::string_view> seen;
  for (const auto& [name, value] : request.target.query) {
    if (std::ranges::find(known, name) == known.end()) {
      return Fail(Code::kInvalid, "unknown query parameter {}", Quoted(name));
    }
    if (!seen.insert(name).second && name != "label") {
      return Fail(Code::kInvalid, "the query parameter {} is repeated", Quoted(name));
    }
  }
  return {};
}

Task<Result<>> Dispatch(Service& service, const DaemonInfo& daemon, Door door,
                        http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  Lookup lookup = FindRoute(request);
  const Route* route = lookup.route;

  TenantId tenant = kLocalTenant;
  if (door == Door::kTcp && (route == nullptr || route->access != Access::kAnyone)) {
    CO_ASSIGN_OR_RETURN(tenant, Authenticate(service, request));
  }
  const std::string_view version = request.Header(kVersionHeader).value_or(Version());
  const bool suits_any_version =
      route != nullptr && (route->path == "/v1/status" || route->path == "/v1/shutdown");
  if (version != Version() && !suits_any_version) {
    co_return co_await exchange.RespondError(
        409, "version_mismatch",
        fmt::format("the daemon has version {} and the client {}; run `bulkhead shutdown`",
                    Version(), Quoted(version)));
  }
  if (route == nullptr) {
    if (lookup.allowed_methods.empty()) co_return Fail(Code::kNotFound, "there is no such route");
    co_return co_await exchange.RespondError(
        405, "invalid", fmt::format("this route takes only {}", lookup.allowed_methods),
        {{"Allow", lookup.allowed_methods}});
  }
  if (route->access == Access::kOperator && door != Door::kSocket) {
    co_return Fail(Code::kForbidden, "only the operator may do that, on the daemon's socket");
  }
  CO_RETURN_IF_ERROR(CheckParameters(*route, request));
  const Call call{service, daemon, exchange, std::move(tenant), std::move(lookup.operands)};
  co_return co_await route->handler(call);
}

}  // namespace

Task<> Serve(Service& service, const DaemonInfo& daemon, Door door, http::Exchange& exchange) {
  const Result<> served = co_await Dispatch(service, daemon, door, exchange);
  if (served) co_return;
  if (served.error().code == Code::kInternal) LogIfError(served);
  if (!exchange.begun()) std::ignore = co_await exchange.RespondError(served.error());
}

}  // namespace bulkhead::api
