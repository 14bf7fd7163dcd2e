// Making sandboxes, forks and snapshots, and the templates that they are made from.
#include <array>

#include "api/e2b/control.h"
#include "api/router.h"
#include "base/escape.h"
#include "base/log.h"
#include "base/rollback.h"
#include "http/response.h"
#include "service/job_policy.h"
#include "store/digest.h"

namespace bulkhead::api::e2b {
namespace {

// The SDKs try four times, and give up after a minute.
constexpr std::string_view kQueueTimeout = "10s";
constexpr std::string_view kInterpreterTemplate = "code-interpreter-v1";
constexpr std::string_view kBaseTemplate = "base";
constexpr size_t kMaxMetadataBytes = 16 * kKiB;
constexpr size_t kMaxNameBytes = 255;
constexpr uint64_t kMaxForks = 20;

bool IsPlainName(std::string_view text) {
  return text.size() <= kMaxNameBytes && EscapeLine(text) == text;
}

// One of the two. An empty image is the tenant's default.
struct Source {
  Sessions::Ref snapshot;
  Template entry;
};

Result<Source> FindTemplate(const ControlCall& call, const std::string& name) {
  const std::map<std::string, Template>& entries = call.service.config().templates;
  if (entries.contains(name)) return Source{.entry = entries.at(name)};
  if (Sessions::Ref snapshot = call.FindSnapshot(name)) return Source{std::move(snapshot)};
  ASSIGN_OR_RETURN(const Policy policy, call.service.tenants().PolicyOf(call.tenant));
  const bool is_stored = name == "host" || call.service.images().Get(name);
  if (!name.empty() && MayUseImage(*policy, name) &&
      (is_stored || call.service.images().PullsOnFirstUse(name))) {
    return Source{.entry = {.image = name}};
  }
  if (name == kInterpreterTemplate) {
    JobSpec defaults;
    if (ApplyDefaults(*policy, json::object(), defaults)) return Source{};
    return FindTemplate(call, std::string(kBaseTemplate));
  }
  return Fail(
      Code::kNotFound,
      "the template {} is not a [templates] entry, nor an image or a snapshot of the tenant",
      Quoted(name));
}

// What Sessions takes for a copy too.
json::object LifeOf(std::chrono::milliseconds lifetime, AtDeadline at_deadline) {
  constexpr auto kEndings =
      std::to_array<std::string_view>({"delete", "pause", "pause_without_processes"});
  return {{"lifetime", fmt::format("{}ms", lifetime.count())},
          {"idle", "0"},
          {"at_deadline", kEndings.at(std::to_underlying(at_deadline))},
          {"expires_paused", false},
          {"queue_timeout", kQueueTimeout}};
}

// Deletes the sandbox unless it comes to run under its network rules with the client still there.
Task<Result<>> SeeThrough(const ControlCall& call, Sessions::Ref session, const bool& gone) {
  Result<std::vector<std::string>> allow =
      ApplyRules(Notes::Of(*session).network, session->spec.job.allow);
  Result<> ready = allow ? Result<>() : Failure(allow.error());
  if (ready && *allow != session->narrowed.value_or(session->spec.job.allow)) {
    ready = co_await call.sessions().Narrow(session, std::move(*allow));
  }
  if (ready) ready = co_await Sessions::AwaitStarted(session, gone);
  if (ready && gone) ready = Fail(Code::kCancelled, "the client has gone");
  if (!ready && session->state != SessionState::kEnded) {
    LogIfError(co_await call.sessions().Delete(session, call.actor));
  }
  co_return ready;
}

// Tells of the client's going to the waits for these sessions.
struct Departure {
  explicit Departure(http::Exchange& exchange) {
    exchange.OnDisconnect([this] {
      gone = true;
      for (const Sessions::Ref& session : awaited) session->changed->Notify();
    });
  }

  bool gone = false;
  std::vector<Sessions::Ref> awaited;
};

struct Order {
  Notes notes;
  Variables env;
  std::chrono::milliseconds lifetime{};
  AtDeadline at_deadline = AtDeadline::kDelete;
};

Result<Order> ParseOrder(const ControlCall& call, const Fields& fields) {
  fields.SupportOnly({"templateID", "timeout", "metadata", "envVars", "allow_internet_access",
                      "network", "autoPause", "autoPauseMemory", "autoResume", "secure"});
  Order order{.env = fields.Pairs("envVars"), .lifetime = call.LifetimeIn(fields)};
  if (fields.Flag("autoPause") == true) {
    order.at_deadline = fields.Flag("autoPauseMemory") == false ? AtDeadline::kPauseWithoutProcesses
                                                                : AtDeadline::kPause;
  }
  Notes& notes = order.notes;
  notes.template_name = fields.Has("templateID") ? fields.Text("templateID") : kBaseTemplate;
  notes.metadata = fields.Pairs("metadata");
  const Fields network = fields.Child("network");
  network.SupportOnly({"allowOut", "denyOut", "allowPublicTraffic", "maskRequestHost"});
  notes.network = {network.Texts("allowOut"), network.Texts("denyOut"),
                   fields.Flag("allow_internet_access").value_or(true)};
  notes.public_ports = network.Flag("allowPublicTraffic").value_or(true);
  notes.masked_host = network.Text("maskRequestHost");
  if (fields.Child("autoResume").Flag("enabled") == true) {
    notes.auto_resume_seconds = std::max<int64_t>(order.lifetime.count() / 1000, 1);
  }
  notes.idempotency_key = call.exchange.request().Header("Idempotency-Key").value_or("");
  if (!notes.idempotency_key.empty()) notes.request_hash = Sha256Hex(JsonText(fields.object()));
  notes.IssueTokens(call.key_id);
  RETURN_IF_ERROR(fields.status());
  if (JsonText(ToJson(notes.metadata)).size() > kMaxMetadataBytes) {
    return Fail(Code::kTooLarge, "the metadata is over {}", FormatSize(kMaxMetadataBytes));
  }
  if (!IsPlainName(notes.idempotency_key)) {
    return Fail(Code::kInvalid, "an Idempotency-Key is text of up to {} bytes", kMaxNameBytes);
  }
  if (!IsPlainName(notes.masked_host) || notes.masked_host.contains(' ')) {
    return Fail(Code::kInvalid, "maskRequestHost is one word of up to {} bytes", kMaxNameBytes);
  }
  return order;
}

Task<Result<Sessions::Ref>> Begin(const ControlCall& call, Order order) {
  CO_ASSIGN_OR_RETURN(Source source, FindTemplate(call, order.notes.template_name));
  CO_ASSIGN_OR_RETURN(const Policy policy, call.service.tenants().PolicyOf(call.tenant));
  json::object body = LifeOf(order.lifetime, order.at_deadline);
  order.env.merge(source.entry.env);
  body["env"] = ToJson(order.env);
  if (!source.snapshot) {
    CO_RETURN_IF_ERROR(ApplyRules(order.notes.network, policy->allow));
    if (!source.entry.image.empty()) body["image"] = source.entry.image;
    if (source.entry.runtime) body["runtime"] = Name(*source.entry.runtime);
    body["limits"] = ToJson(source.entry.limits);
    body["workdir"] = "~/";
    body["allow"] = json::array(policy->allow.begin(), policy->allow.end());
  }
  SessionRequest request{call.tenant, std::move(body), call.actor, order.notes.ToJson()};
  if (!source.snapshot) co_return co_await call.sessions().Create(std::move(request));
  co_return co_await call.sessions().Fork(source.snapshot, std::move(request));
}

Task<Result<>> Repeat(const ControlCall& call, Sessions::Ref earlier, std::string request_hash) {
  if (Notes::Of(*earlier).request_hash != request_hash) {
    co_return Fail(Code::kConflict, "the Idempotency-Key was used for another request");
  }
  CO_RETURN_IF_ERROR(co_await call.Adopt(earlier));
  co_return co_await SendJson(call.exchange, 201, call.Handle(*earlier));
}

Task<Result<>> CreateSandbox(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Fields fields, co_await call.ReadFields());
  CO_ASSIGN_OR_RETURN(Order order, ParseOrder(call, fields));
  const std::pair key(call.tenant, order.notes.idempotency_key);
  if (!key.second.empty()) {
    if (call.memory.creating.contains(key)) {
      co_return Fail(Code::kBusy, "a request with this Idempotency-Key is under way");
    }
    for (const Sessions::Ref& earlier : call.sessions().List(call.tenant)) {
      if (!IsSandbox(*earlier) || !HasIdempotencyKey(*earlier, key.second)) continue;
      co_return co_await Repeat(call, earlier, order.notes.request_hash);
    }
    call.memory.creating.insert(key);
  }
  const Rollback done([&] { call.memory.creating.erase(key); });

  Departure client(call.exchange);
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, co_await Begin(call, std::move(order)));
  client.awaited.push_back(session);
  CO_RETURN_IF_ERROR(co_await SeeThrough(call, session, client.gone));
  co_return co_await SendJson(call.exchange, 201, call.Handle(*session));
}

Task<Result<>> ForkSandbox(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Fields fields, co_await call.ReadFields());
  CO_ASSIGN_OR_RETURN(const Sessions::Ref source, call.FindSandbox());
  fields.SupportOnly({"count", "timeout"});
  const uint64_t count = fields.Number("count", 1, kMaxForks).value_or(1);
  const json::object body = LifeOf(call.LifetimeIn(fields), source->spec.at_deadline);
  CO_RETURN_IF_ERROR(fields.status());

  // All are queued before any is awaited, so that their waits for room overlap.
  Departure client(call.exchange);
  std::vector<Result<Sessions::Ref>> forks;
  while (forks.size() < count && !client.gone) {
    Notes notes = Notes::Of(*source);
    notes.idempotency_key.clear();
    notes.grants.clear();
    notes.IssueTokens(call.key_id);
    SessionRequest request{call.tenant, body, call.actor, notes.ToJson()};
    forks.push_back(co_await call.sessions().Fork(source, std::move(request)));
    if (forks.back()) client.awaited.push_back(*forks.back());
  }
  json::array outcomes;
  for (const Result<Sessions::Ref>& fork : forks) {
    Result<> ready = fork ? Result<>() : Failure(fork.error());
    if (fork) ready = co_await SeeThrough(call, *fork, client.gone);
    json::object outcome;
    if (ready) {
      outcome["sandbox"] = call.Handle(**fork);
    } else {
      NoteIfRefused(call, "POST /sandboxes/*/fork", ready.error());
      outcome["error"] = {{"code", http::StatusFor(ready.error().code)},
                          {"message", ready.error().message}};
    }
    outcomes.push_back(std::move(outcome));
  }
  co_return co_await SendJson(call.exchange, 201, std::move(outcomes));
}

Task<Result<>> CreateSnapshot(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Fields fields, co_await call.ReadFields());
  CO_ASSIGN_OR_RETURN(const Sessions::Ref source, call.FindSandbox());
  fields.SupportOnly({"name", "memory"});
  const std::string name = fields.Text("name");
  if (fields.Flag("memory") == true) {
    co_return Fail(
        Code::kInvalid,
        "a snapshot with memory is not supported by Bulkhead; use the mode 'filesystem'");
  }
  CO_RETURN_IF_ERROR(fields.status());
  if (!IsPlainName(name)) {
    co_return Fail(Code::kInvalid, "a snapshot's name is a line of up to {} bytes", kMaxNameBytes);
  }
  if (call.service.config().templates.contains(name)) {
    co_return Fail(Code::kConflict, "{} is the name of a [templates] entry", Quoted(name));
  }
  CO_ASSIGN_OR_RETURN(const Sessions::Ref snapshot,
                      co_await call.sessions().Snapshot(source, SnapshotNotes(name), call.actor));
  // The name passes to the newest. The others stay, by their ids.
  bool is_taken = false;
  for (const Sessions::Ref& other : call.sessions().List(call.tenant, true)) {
    if (name.empty() || SnapshotName(*other) != name || !std::exchange(is_taken, true)) continue;
    LogIfError(co_await call.sessions().SetNotes(other, {}));
  }
  co_return co_await SendJson(call.exchange, 201, SnapshotInfo(*snapshot));
}

Task<Result<>> DeleteSnapshot(const ControlCall& call) {
  const std::string& name = call.operands.at(0);
  const Sessions::Ref snapshot = call.FindSnapshot(name);
  if (!snapshot) co_return Fail(Code::kNotFound, "there is no snapshot {}", Quoted(name));
  CO_RETURN_IF_ERROR(co_await call.sessions().Delete(snapshot, call.actor));
  co_return co_await call.SendNothing();
}

Task<Result<>> ShowAlias(const ControlCall& call) {
  const std::string& name = call.operands.at(0);
  CO_RETURN_IF_ERROR(FindTemplate(call, name));
  co_return co_await SendJson(call.exchange, 200,
                              json::object{{"templateID", name}, {"public", false}});
}

constexpr auto kRoutes = std::to_array<ControlRoute>({
    {"POST", "/sandboxes", CreateSandbox},
    {"POST", "/v2/sandboxes", CreateSandbox},
    {"POST", "/sandboxes/*/fork", ForkSandbox},
    {"POST", "/sandboxes/*/snapshots", CreateSnapshot},
    {"DELETE", "/templates/*", DeleteSnapshot},
    {"GET", "/templates/aliases/*", ShowAlias},
});

}  // namespace

std::span<const ControlRoute> CreationRoutes() { return kRoutes; }

}  // namespace bulkhead::api::e2b
