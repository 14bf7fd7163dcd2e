#include "api/e2b/traffic.h"

#include <boost/asio/this_coro.hpp>

#include "api/e2b/agent.h"
#include "api/e2b/notes.h"
#include "base/rollback.h"
#include "model/host_name.h"

namespace bulkhead::api::e2b {
namespace {

// Half of what a tenant may have open, so that strangers cannot lock it out.
constexpr size_t kMaxStrangers = 256;

uint16_t PortIn(std::string_view text) {
  return static_cast<uint16_t>(ParseCountBetween(text, 1, UINT16_MAX).value_or(0));
}

std::string_view WithoutPort(std::string_view host) { return host.substr(0, host.find(':')); }

bool IsForFiles(const http::Request& request) {
  return request.target.path.size() == 1 && request.target.path.front() == "files";
}

// Clients look for these words.
Task<Result<>> SendNotFound(http::Exchange& exchange, const SessionId& id) {
  return SendJson(
      exchange, 502,
      json::object{
          {"code", 502}, {"message", "The sandbox was not found"}, {"sandboxId", id.text}});
}

Result<TokenRecord> KeyOf(Service& service, const Grant& grant) {
  ASSIGN_OR_RETURN(std::optional<TokenRecord> key, service.store().reader().GetToken(grant.key_id));
  if (key && service.tenants().PolicyOf(key->tenant)) return std::move(*key);
  return Fail(
      Code::kUnauthenticated,
      "the API key that the sandbox was opened with has been revoked; connect with another");
}

// By what right a request enters.
struct Pass {
  Sessions::Ref session;
  Grant grant;
  // It has no access token: only what the owner may hand to anyone, or nothing.
  bool is_stranger = true;
};

// Among all sandboxes, unless one is `named`.
Result<Pass> FindSigner(const Call& call, SearchBudget& budget, const Sessions::Ref& named) {
  const std::optional<std::string_view> signature = call.Parameter("signature");
  if (!signature) return Fail(Code::kUnauthenticated, "missing signature query parameter");
  ASSIGN_OR_RETURN(const std::optional<uint64_t> expiry,
                   call.Number("signature_expiration", 0, INT64_MAX));
  if (expiry && std::cmp_less(*expiry, UnixMilliseconds() / 1000)) {
    return Fail(Code::kUnauthenticated, "signature is already expired");
  }
  const std::string_view user = call.Parameter("username").value_or("");
  // The signed text is joined by colons, so one here would let it be read in a second way.
  if (user.contains(':')) return Fail(Code::kInvalid, "a signed URL's username has no colon");

  const std::string peer = call.exchange.peer();
  const Clock::time_point start = Clock::now();
  if (!named && !budget.Allows(peer, start)) {
    return Fail(Code::kBusy, "too many URLs with wrong signatures have come of late");
  }
  const std::string expiration = expiry ? std::to_string(*expiry) : "";
  const SignatureCheck check({call.Parameter("path").value_or(""),
                              call.exchange.request().method == "POST" ? "write" : "read", user,
                              expiration, *signature});
  for (const Sessions::Ref& session :
       named ? std::vector{named} : call.service.sessions().List(std::nullopt)) {
    for (const Grant& grant : GrantsOf(*session)) {
      if (check.IsBy(grant.access_token) && KeyOf(call.service, grant)) return Pass{session, grant};
    }
  }
  if (!named) budget.ChargeMiss(peer, Clock::now() - start, Clock::now());
  return Fail(Code::kUnauthenticated, "the signature is wrong, or its sandbox has gone");
}

// The SDKs send the interpreter's other routes nothing but the traffic token.
bool RunsCode(const http::Request& request) {
  const std::vector<std::string>& path = request.target.path;
  return path.empty() || (path.front() != "contexts" && path.front() != "health");
}

Result<Pass> CheckSecret(const Call& call, Memory& memory, const Sessions::Ref& session,
                         const Destination& destination) {
  const http::Request& request = call.exchange.request();
  const std::vector<Grant> grants = GrantsOf(*session);
  const auto presents = [&](const std::string& secret, std::string_view header) {
    return IsSecret(secret, request.Header(header).value_or(""));
  };
  for (const Grant& grant : grants) {
    if (presents(grant.access_token, kAccessTokenHeader)) return Pass{session, grant, false};
  }
  if (destination.port == kAgentPort && IsForFiles(request) &&
      !request.Header(kAccessTokenHeader)) {
    return FindSigner(call, memory.searches, session);
  }
  if (destination.port == kAgentPort ||
      (destination.port == kInterpreterPort && RunsCode(request))) {
    return Fail(Code::kUnauthenticated, "the sandbox's access token is missing or wrong");
  }
  for (const Grant& grant : grants) {
    if (presents(grant.traffic_token, kTrafficTokenHeader)) return Pass{session, grant};
  }
  if (destination.port == kInterpreterPort) {
    return Fail(Code::kUnauthenticated, "the sandbox's token is missing or wrong");
  }
  const bool is_public = Notes::Of(*session).public_ports;
  if (is_public && destination.by_domain && !grants.empty()) {
    const auto live = std::ranges::find_if(
        grants, [&](const Grant& grant) { return KeyOf(call.service, grant).has_value(); });
    return Pass{session, live != grants.end() ? *live : grants.front()};
  }
  return Fail(Code::kForbidden, "this port needs the sandbox's traffic token as {}{}",
              kTrafficTokenHeader, is_public ? ", or a host below server.domain" : "");
}

bool Runs(const Session& session, const std::shared_ptr<LiveSession>& live) {
  return session.state == SessionState::kRunning && session.live == live && live->open();
}

// The exchange is null once its handler has returned.
Task<> CutOnceStopped(Sessions::Ref session, std::shared_ptr<LiveSession> live,
                      std::shared_ptr<http::Exchange*> exchange) {
  co_await session->changed->Until([&] { return *exchange == nullptr || !Runs(*session, live); });
  if (*exchange != nullptr) (*exchange)->Cut();
}

Task<Result<>> ResumeForTraffic(const Call& call, Sessions::Ref session) {
  if (session->state != SessionState::kPaused) co_return Result<>();
  const std::chrono::seconds lifetime(Notes::Of(*session).auto_resume_seconds);
  if (lifetime.count() == 0) co_return Result<>();
  CO_RETURN_IF_ERROR(co_await call.service.sessions().SetLifetime(session, lifetime));
  co_return co_await call.service.sessions().Resume(session, call.actor);
}

Task<Result<>> EnterAndServe(const Call& call, Memory& memory, Sessions::Ref session,
                             uint16_t port) {
  CO_RETURN_IF_ERROR(co_await ResumeForTraffic(call, session));
  const Result<std::shared_ptr<LiveSession>> live =
      co_await call.service.sessions().Enter(session, call.actor);
  if (!live) co_return co_await SendNotFound(call.exchange, session->id);

  const auto watched = std::make_shared<http::Exchange*>(&call.exchange);
  Spawn(co_await asio::this_coro::executor, CutOnceStopped(session, *live, watched));
  const SandboxCall inside{call, session, *live};
  Result<> served;
  if (port == kAgentPort) {
    served = co_await ServeAgent(inside, memory);
  } else if (port == kInterpreterPort) {
    served = co_await ServeInterpreter(inside);
  } else {
    served = co_await ServePort(inside, port);
  }
  *watched = nullptr;
  session->changed->Notify();
  if (served || call.exchange.begun() || Runs(*session, *live)) co_return served;
  ForgetDisconnect(call.exchange);
  co_return co_await SendNotFound(call.exchange, session->id);
}

}  // namespace

std::optional<Destination> FindDestination(const http::Request& request, std::string_view domain) {
  const std::string host = AsciiLower(WithoutPort(request.Header("Host").value_or("")));
  const size_t dash = host.find('-');
  const size_t dot = host.find('.');
  if (dash < dot && dot != std::string::npos &&
      host.substr(dot + 1) == (domain.empty() ? kFallbackDomain : WithoutPort(domain))) {
    const uint16_t port = PortIn(host.substr(0, dash));
    const SessionId id{host.substr(dash + 1, dot - dash - 1)};
    if (port != 0 && !id.text.empty()) return Destination{id, port, !domain.empty()};
  }
  if (const std::string_view id = request.Header(kSandboxIdHeader).value_or(""); !id.empty()) {
    const std::optional<std::string_view> port = request.Header(kSandboxPortHeader);
    return Destination{{std::string(id)}, port ? PortIn(*port) : kAgentPort};
  }
  if (IsForFiles(request)) return Destination{};
  return std::nullopt;
}

Task<Result<>> ServeTraffic(Call& call, Memory& memory, Destination destination) {
  if (destination.port == 0) co_return Fail(Code::kInvalid, "{} is not a port", kSandboxPortHeader);
  Pass pass;
  if (destination.id.text.empty()) {
    CO_ASSIGN_OR_RETURN(pass, FindSigner(call, memory.searches, nullptr));
  } else {
    const Sessions::Ref session = call.service.sessions().FindAnywhere(destination.id);
    if (!session || !IsSandbox(*session)) {
      co_return co_await SendNotFound(call.exchange, destination.id);
    }
    CO_ASSIGN_OR_RETURN(pass, CheckSecret(call, memory, session, destination));
  }
  CO_ASSIGN_OR_RETURN(const TokenRecord key, KeyOf(call.service, pass.grant));

  const size_t counted = pass.is_stranger ? 1 : 0;
  size_t& strangers = memory.strangers[key.tenant];
  if (strangers + counted > kMaxStrangers) {
    co_return Fail(Code::kBusy, "the tenant's ports and signed URLs have {} requests open already",
                   strangers);
  }
  strangers += counted;
  const Rollback leave([&] { strangers -= counted; });
  CO_ASSIGN_OR_RETURN(const Tokens::Visit visit, EnterAs(call, key));
  co_return co_await EnterAndServe(call, memory, pass.session, destination.port);
}

}  // namespace bulkhead::api::e2b
