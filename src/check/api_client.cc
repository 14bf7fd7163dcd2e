#include "check/api_client.h"

#include "base/escape.h"
#include "check/interrupts.h"
#include "cli/fields.h"
#include "model/units.h"

namespace bulkhead::check {
namespace {

constexpr timeval kAnswerTimeout{.tv_sec = 120};
constexpr size_t kMaxAnswerBytes = 16 * kMiB;

}  // namespace

Result<ApiClient> ApiClient::Connect(const cli::Endpoint& endpoint, std::string token) {
  ASSIGN_OR_RETURN(const std::vector<cli::Address> addresses, cli::Resolve(endpoint));
  ASSIGN_OR_RETURN(Fd socket, Own(cli::Dial(addresses.at(0)), "cannot connect to the daemon"));
  RETURN_IF_ERROR(Checked(
      setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &kAnswerTimeout, sizeof kAnswerTimeout),
      "cannot limit the wait for answers"));
  return ApiClient(std::move(socket), std::move(token));
}

Result<std::string> ApiClient::Fetch(std::string_view method, std::string_view route,
                                     std::string_view body) {
  if (InterruptIsPending()) return Fail(Code::kCancelled, "interrupted");
  RETURN_IF_ERROR(connection_.Send(
      fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\n{}Content-Length: {}\r\n\r\n{}", method,
                  route, token_.empty() ? "" : fmt::format("Authorization: Bearer {}\r\n", token_),
                  body.size(), body)));
  ASSIGN_OR_RETURN(const int status, connection_.ReadHead());
  ASSIGN_OR_RETURN(std::string answer, connection_.ReadBodyText(kMaxAnswerBytes));
  if (status / 100 == 2) return answer;
  return Fail(status == 404 ? Code::kNotFound : Code::kInvalid, "{} {} gave {}: {}", method, route,
              status, EscapeLine(answer));
}

Result<json::value> ApiClient::Call(std::string_view method, std::string_view route,
                                    std::string_view body) {
  ASSIGN_OR_RETURN(const std::string answer, Fetch(method, route, body));
  return ParseJson(answer);
}

Result<std::string> ApiClient::Submit(std::string_view job) {
  ASSIGN_OR_RETURN(const json::value result, Call("POST", "/v1/jobs", job));
  return cli::Text(result, "id");
}

Result<json::value> ApiClient::Run(std::string_view job) {
  ASSIGN_OR_RETURN(json::value result, Call("POST", "/v1/jobs?wait=true", job));
  RETURN_IF_ERROR(RequireSucceeded(result));
  return result;
}

Result<> RequireSucceeded(const json::value& result) {
  if (cli::Text(result, "outcome") == "succeeded") return {};
  return Fail(Code::kInternal, "job {} did not succeed, but is {} {} {}", cli::Text(result, "id"),
              cli::Text(result, "state"), cli::Text(result, "outcome"),
              EscapeLine(cli::Text(result, "error")));
}

Result<double> TimingOf(const json::value& result, std::string_view phase) {
  const json::value& timing = cli::Field(cli::Field(result, "timings_ms"), phase);
  if (!timing.is_number()) return Fail(Code::kInternal, "a result has no timings_ms.{}", phase);
  return timing.to_number<double>();
}

}  // namespace bulkhead::check
