#include "api/e2b/control.h"

#include "api/e2b/traffic.h"
#include "base/escape.h"
#include "model/host_name.h"

namespace bulkhead::api::e2b {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMaxBodyBytes = 256 * kKiB;
constexpr size_t kMaxGrants = 32;
constexpr milliseconds kDefaultLifetime = std::chrono::minutes(5);
// Clients choose what to use by it.
constexpr std::string_view kAgentVersion = "0.6.4";

std::string DomainFor(const Call& call) {
  if (!call.service.config().domain.empty()) return call.service.config().domain;
  const Result<HostPort> host =
      HostPort::Parse(call.exchange.request().Header("Host").value_or(""), 0);
  return HostPort{std::string(kFallbackDomain), host ? host->port : uint16_t{0}}.Text();
}

json::object Identity(const Session& session, const Notes& notes, const std::string& domain) {
  return {{"sandboxID", session.id.text}, {"templateID", notes.template_name},
          {"alias", notes.template_name}, {"clientID", "bulkhead"},
          {"envdVersion", kAgentVersion}, {"domain", domain}};
}

}  // namespace

Result<Sessions::Ref> ControlCall::FindSandbox() const {
  Result<Sessions::Ref> session = sessions().Find(tenant, {operands.at(0)});
  if (session && IsSandbox(**session)) return session;
  return Fail(Code::kNotFound, "there is no sandbox {}", Quoted(operands.at(0)));
}

Sessions::Ref ControlCall::FindSnapshot(const std::string& name) const {
  if (const Result<Sessions::Ref> found = sessions().Find(tenant, {name}, true)) return *found;
  for (const Sessions::Ref& snapshot : sessions().List(tenant, true)) {
    if (!name.empty() && SnapshotName(*snapshot) == name) return snapshot;
  }
  return nullptr;
}

Task<Result<Fields>> ControlCall::ReadFields() const {
  CO_ASSIGN_OR_RETURN(const std::string body, co_await exchange.ReadBody(kMaxBodyBytes));
  co_return Fields::Parse(body);
}

milliseconds ControlCall::LifetimeIn(const Fields& fields) const {
  if (const std::optional<uint64_t> seconds = fields.Number("timeout", 0, INT32_MAX)) {
    return std::max<milliseconds>(std::chrono::seconds(*seconds), milliseconds(1));
  }
  const Result<Policy> policy = service.tenants().PolicyOf(tenant);
  if (!policy || !(*policy)->max_limits.contains("timeout")) return kDefaultLifetime;
  return std::min(kDefaultLifetime,
                  ParseTimeout((*policy)->max_limits.at("timeout")).value_or(kDefaultLifetime));
}

json::object ControlCall::Handle(const Session& session) const {
  const Notes notes = Notes::Of(session);
  json::object handle = Identity(session, notes, DomainFor(*this));
  if (const Grant* grant = notes.GrantOf(key_id)) {
    handle["envdAccessToken"] = grant->access_token;
    handle["trafficAccessToken"] = grant->traffic_token;
  }
  return handle;
}

json::object ControlCall::Info(const Session& session) const {
  const Notes notes = Notes::Of(session);
  const Limits& limits = session.spec.job.limits;
  json::object info = Identity(session, notes, DomainFor(*this));
  info["startedAt"] = Timestamp(session.created_at);
  info["endAt"] = Timestamp(session.deadline);
  info["state"] = session.state == SessionState::kRunning ? "running" : "paused";
  info["cpuCount"] = CpuCount(session);
  info["memoryMB"] = limits.memory / kMiB;
  info["diskSizeMB"] = limits.disk / kMiB;
  info["metadata"] = ToJson(notes.metadata);
  info["allowInternetAccess"] = notes.network.allow_internet;
  info["lifecycle"] = {
      {"onTimeout", session.spec.at_deadline == AtDeadline::kDelete ? "kill" : "pause"},
      {"autoResume", notes.auto_resume_seconds > 0}};
  json::object& network = info["network"].emplace_object();
  network["allowPublicTraffic"] = notes.public_ports;
  if (!notes.masked_host.empty()) network["maskRequestHost"] = notes.masked_host;
  for (const auto& [name, rules] :
       {std::pair("allowOut", &notes.network.allow_out), {"denyOut", &notes.network.deny_out}}) {
    if (!rules->empty()) network[name] = json::array(rules->begin(), rules->end());
  }
  return info;
}

Task<Result<>> ControlCall::Adopt(Sessions::Ref session) const {
  const std::shared_ptr<SandboxMemory> own = memory.Of(session);
  const Semaphore::Permit turn = co_await own->noting.Acquire();
  Notes notes = Notes::Of(*session);
  if (notes.GrantOf(key_id) != nullptr) co_return Result<>();
  std::erase_if(notes.grants, [&](const Grant& grant) {
    const Result<std::optional<TokenRecord>> key = service.store().reader().GetToken(grant.key_id);
    return key && !*key;
  });
  if (notes.grants.size() >= kMaxGrants) {
    co_return Fail(Code::kForbidden, "{} API keys have connected to the sandbox already",
                   kMaxGrants);
  }
  notes.IssueTokens(key_id);
  co_return co_await sessions().SetNotes(session, notes.ToJson());
}

uint64_t CpuCount(const Session& session) {
  return (session.spec.job.limits.millicpus + 999) / 1000;
}

json::object SnapshotInfo(const Session& snapshot) {
  json::object info{{"snapshotID", snapshot.id.text}};
  json::array& names = info["names"].emplace_array();
  if (!SnapshotName(snapshot).empty()) names.emplace_back(SnapshotName(snapshot));
  return info;
}

}  // namespace bulkhead::api::e2b
