// A port of the workload's own, as E2B's clients reach it.
#include "api/e2b/sandbox_call.h"
#include "api/port_proxy.h"

namespace bulkhead::api::e2b {
namespace {

// The sandbox's network.maskRequestHost for this port. Empty if it has none.
std::string MaskedHost(const Session& session, uint16_t port) {
  constexpr std::string_view kVariable = "${PORT}";
  const json::value* network = session.notes.if_contains("network");
  if (network == nullptr || !network->is_object()) return "";
  const json::value* mask = network->get_object().if_contains("maskRequestHost");
  if (mask == nullptr || !mask->is_string()) return "";
  std::string host(mask->get_string());
  std::erase_if(host, [](unsigned char byte) { return byte <= ' '; });
  for (size_t at = host.find(kVariable); at != std::string::npos; at = host.find(kVariable, at)) {
    host.replace(at, kVariable.size(), std::to_string(port));
  }
  return host;
}

}  // namespace

Task<Result<>> ServePort(const SandboxCall& call, uint16_t port) {
  const http::Request& request = call.exchange.request();
  const std::string_view asked = request.Header("Host").value_or("");
  // A request that names the sandbox only in headers has come to the API's own origin.
  const bool by_host =
      AsciiLower(asked).starts_with(fmt::format("{}-{}.", port, call.session->id.text));
  PortTarget target{.port = port,
                    .path = request.raw_target,
                    .host = MaskedHost(*call.session, port),
                    .origin = by_host ? Origin::kOwn : Origin::kShared};
  if (target.host.empty()) {
    target.host = by_host ? std::string(asked) : fmt::format("localhost:{}", port);
  }
  Result<> served = co_await ProxyToPort(call.exchange, *call.live, std::move(target));
  if (served || served.error().code != Code::kUnavailable || call.exchange.begun() ||
      call.session->state != SessionState::kRunning) {
    co_return served;
  }
  co_return co_await SendError(call.exchange, 502, served.error().message);
}

}  // namespace bulkhead::api::e2b
