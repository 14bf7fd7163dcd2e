#include "api/e2b/replies.h"

#include "base/escape.h"

namespace bulkhead::api::e2b {

Result<Tokens::Visit> EnterAs(Call& call, const TokenRecord& key) {
  call.tenant = key.tenant;
  call.actor = "token " + key.id;
  return call.service.tokens().Enter(key, &call.exchange,
                                     [&exchange = call.exchange] { exchange.Cut(); });
}

Task<Result<>> SendJson(http::Exchange& exchange, int status, json::value body,
                        http::Headers headers) {
  headers.emplace_back("Content-Type", "application/json");
  if (status == 429 || status == 503) headers.emplace_back("Retry-After", "1");
  const std::string text = JsonText(body) + "\n";
  co_return co_await exchange.Respond(status, std::move(headers), text);
}

Task<Result<>> SendError(http::Exchange& exchange, int status, std::string_view message) {
  return SendJson(exchange, status, json::object{{"code", status}, {"message", message}});
}

Task<Result<>> SendUnsupported(http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  const std::string route =
      request.method + " " + request.raw_target.substr(0, request.raw_target.find('?'));
  const bool builds = route.contains("/templates");
  return SendError(
      exchange, 501,
      fmt::format("{} is not supported by Bulkhead{}", Quoted(route),
                  builds ? "; make a template with `bulkhead image` or as a snapshot" : ""));
}

}  // namespace bulkhead::api::e2b
