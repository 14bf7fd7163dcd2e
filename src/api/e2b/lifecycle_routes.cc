// What the control plane does with one sandbox.
#include <array>

#include "api/e2b/control.h"

namespace bulkhead::api::e2b {
namespace {

constexpr size_t kMaxSamples = 360;

Task<Result<>> Show(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, call.FindSandbox());
  co_return co_await SendJson(call.exchange, 200, call.Info(*session));
}

Task<Result<>> Kill(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, call.FindSandbox());
  CO_RETURN_IF_ERROR(co_await call.sessions().Delete(session, call.actor));
  co_return co_await call.SendNothing();
}

Task<Result<>> Connect(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Fields fields, co_await call.ReadFields());
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, call.FindSandbox());
  fields.SupportOnly({"timeout", "memory"});
  const std::chrono::milliseconds lifetime = call.LifetimeIn(fields);
  const bool reboots = fields.Flag("memory") == false;
  CO_RETURN_IF_ERROR(fields.status());

  const bool was_paused = session->state == SessionState::kPaused;
  // Before it resumes, or a deadline that has passed would end it at once.
  if (was_paused || UnixMilliseconds() + lifetime.count() > session->deadline) {
    CO_RETURN_IF_ERROR(co_await call.sessions().SetLifetime(session, lifetime));
  }
  if (reboots && session->state == SessionState::kPaused && session->live) {
    CO_RETURN_IF_ERROR(co_await call.sessions().Pause(session, false, call.actor));
  }
  CO_RETURN_IF_ERROR(co_await call.sessions().Resume(session, call.actor));
  CO_RETURN_IF_ERROR(co_await call.Adopt(session));
  co_return co_await SendJson(call.exchange, was_paused ? 201 : 200, call.Handle(*session));
}

Task<Result<>> SetTimeout(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Fields fields, co_await call.ReadFields());
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, call.FindSandbox());
  if (!fields.Has("timeout")) co_return Fail(Code::kInvalid, "timeout is required");
  const std::chrono::milliseconds lifetime = call.LifetimeIn(fields);
  CO_RETURN_IF_ERROR(fields.status());
  CO_RETURN_IF_ERROR(co_await call.sessions().SetLifetime(session, lifetime));
  co_return co_await call.SendNothing();
}

Task<Result<>> Pause(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Fields fields, co_await call.ReadFields());
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, call.FindSandbox());
  fields.SupportOnly({"memory"});
  const bool keep_processes = fields.Flag("memory").value_or(true);
  CO_RETURN_IF_ERROR(fields.status());
  if (session->state == SessionState::kPaused) {
    co_return Fail(Code::kConflict, "the sandbox is paused already");
  }
  CO_RETURN_IF_ERROR(co_await call.sessions().Pause(session, keep_processes, call.actor));
  co_return co_await call.SendNothing();
}

Task<Result<>> SetNetwork(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Fields fields, co_await call.ReadFields());
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, call.FindSandbox());
  fields.SupportOnly({"allowOut", "denyOut", "allow_internet_access"});
  NetworkRules rules{fields.Texts("allowOut"), fields.Texts("denyOut"),
                     fields.Flag("allow_internet_access").value_or(true)};
  CO_RETURN_IF_ERROR(fields.status());

  const std::shared_ptr<SandboxMemory> own = call.memory.Of(session);
  const Semaphore::Permit turn = co_await own->noting.Acquire();
  CO_ASSIGN_OR_RETURN(std::vector<std::string> allow, ApplyRules(rules, session->spec.job.allow));
  CO_RETURN_IF_ERROR(co_await call.sessions().Narrow(session, std::move(allow)));
  Notes notes = Notes::Of(*session);
  notes.network = std::move(rules);
  CO_RETURN_IF_ERROR(co_await call.sessions().SetNotes(session, notes.ToJson()));
  co_return co_await call.SendNothing();
}

// Sampling on a timer would cost every idle sandbox something.
void AddSample(const Session& session, const SessionGauges& gauges, std::deque<Sample>& samples) {
  const int64_t now = UnixMilliseconds();
  if (!samples.empty() && samples.back().taken_at / 1000 == now / 1000) samples.pop_back();
  const Sample last = samples.empty() ? Sample{session.created_at} : samples.back();
  const double spent = gauges.cpu_ms - last.gauges.cpu_ms;
  const double available = static_cast<double>(std::max<int64_t>(now - last.taken_at, 1)) *
                           Cpus(session.spec.job.limits.millicpus);
  // The count starts again with each boot.
  const double percent = 100 * (spent < 0 ? gauges.cpu_ms : spent) / available;
  samples.push_back({now, gauges, std::min(percent, 100.0)});
  if (samples.size() > kMaxSamples) samples.pop_front();
}

json::object MetricOf(const Session& session, const Sample& sample) {
  const SessionGauges& gauges = sample.gauges;
  return {{"timestamp", Timestamp(sample.taken_at)},
          {"timestampUnix", sample.taken_at / 1000},
          {"cpuCount", CpuCount(session)},
          {"cpuUsedPct", sample.cpu_percent},
          {"memUsed", gauges.memory_bytes - std::min(gauges.cache_bytes, gauges.memory_bytes)},
          {"memCache", gauges.cache_bytes},
          {"memTotal", session.spec.job.limits.memory},
          {"diskUsed", gauges.disk_bytes},
          {"diskTotal", session.spec.job.limits.disk}};
}

Task<Result<>> ShowMetrics(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, call.FindSandbox());
  CO_ASSIGN_OR_RETURN(const std::optional<uint64_t> start, call.Number("start", 0, INT64_MAX));
  CO_ASSIGN_OR_RETURN(const std::optional<uint64_t> end, call.Number("end", 0, INT64_MAX));
  const std::shared_ptr<SandboxMemory> own = call.memory.Of(session);
  if (session->state == SessionState::kRunning) {
    CO_ASSIGN_OR_RETURN(const SessionGauges gauges, co_await Sessions::Gauge(session));
    AddSample(*session, gauges, own->samples);
  }
  json::array metrics;
  for (const Sample& sample : own->samples) {
    const auto second = static_cast<uint64_t>(sample.taken_at / 1000);
    if (second < start.value_or(0) || second > end.value_or(UINT64_MAX)) continue;
    metrics.push_back(MetricOf(*session, sample));
  }
  co_return co_await SendJson(call.exchange, 200, std::move(metrics));
}

constexpr auto kRoutes = std::to_array<ControlRoute>({
    {"GET", "/sandboxes/*", Show},
    {"DELETE", "/sandboxes/*", Kill},
    {"POST", "/sandboxes/*/connect", Connect},
    {"POST", "/v2/sandboxes/*/connect", Connect},
    {"POST", "/sandboxes/*/timeout", SetTimeout},
    {"POST", "/sandboxes/*/pause", Pause},
    {"PUT", "/sandboxes/*/network", SetNetwork},
    {"GET", "/sandboxes/*/metrics", ShowMetrics},
});

}  // namespace

std::span<const ControlRoute> LifecycleRoutes() { return kRoutes; }

}  // namespace bulkhead::api::e2b
