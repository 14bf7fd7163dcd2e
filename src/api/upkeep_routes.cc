// What the operator does to a running daemon: reload, drain, collect, release and audit.
#include "api/call.h"
#include "base/escape.h"
#include "base/spelling.h"

namespace bulkhead::api {
namespace {

constexpr uint64_t kMaxPageEntries = 1000;

Task<Result<>> Reload(const Call& call) {
  CO_RETURN_IF_ERROR(co_await call.daemon.reload(call.actor));
  co_return co_await call.Reply({});
}

Task<Result<>> Drain(const Call& call) {
  CO_ASSIGN_OR_RETURN(const auto asked, call.Duration("timeout"));
  const std::chrono::milliseconds timeout = asked.value_or(call.service.config().drain_timeout);
  JobRunner& runner = call.service.runner();
  call.Note(AuditEvent::kDrained, {}, "within " + FormatDuration(timeout));
  json::object answer;
  answer["cancelled"] = co_await runner.Drain(Clock::now() + timeout);
  answer["draining"] = runner.draining();
  answer["queued"] = runner.jobs().counts().queued;
  answer["quarantined"] = runner.jobs().counts().quarantined;
  co_return co_await call.Reply(answer);
}

Task<Result<>> Undrain(const Call& call) {
  CO_RETURN_IF_ERROR(call.daemon.check_staying());
  if (call.service.runner().draining()) call.Note(AuditEvent::kResumed, {}, "");
  call.service.runner().Undrain();
  co_return co_await call.Reply({});
}

Task<Result<>> Collect(const Call& call) {
  CO_ASSIGN_OR_RETURN(const bool dry_run, call.Flag("dry_run"));
  CO_ASSIGN_OR_RETURN(const auto age, call.Duration("older_than"));
  CO_ASSIGN_OR_RETURN(const Collected collected,
                      co_await call.service.janitor().Collect(age, dry_run, call.actor));
  json::object answer = ToJson(collected);
  answer["dry_run"] = dry_run;
  co_return co_await call.Reply(answer);
}

Task<Result<>> ListQuarantined(const Call& call) {
  return call.ReplyText(
      fmt::format(R"({{"jobs":{}}})", JoinAsList(call.service.jobs().SummariseQuarantined())));
}

Task<Result<>> Release(const Call& call) {
  Jobs& jobs = call.service.jobs();
  const JobId id{call.operands.at(0)};
  CO_ASSIGN_OR_RETURN(const Jobs::View job, co_await jobs.Release(id, call.actor));
  co_return co_await call.ReplyText(jobs.Text(*job));
}

Result<AuditQuery> ParseAuditQuery(const Call& call) {
  AuditQuery query{.tenant = {std::string(call.Parameter("tenant").value_or(""))},
                   .event = std::string(call.Parameter("event").value_or("")),
                   .job = {std::string(call.Parameter("job").value_or(""))}};
  if (!query.event.empty() && !FindByName<AuditEvent>(kAuditEventNames, query.event)) {
    return Fail(Code::kInvalid, "there is no event {}; did you mean {}?", Quoted(query.event),
                NearestWord(query.event, kAuditEventNames));
  }
  ASSIGN_OR_RETURN(const std::optional<uint64_t> after, call.Number("after", 0, INT64_MAX));
  ASSIGN_OR_RETURN(const std::optional<uint64_t> limit, call.Number("limit", 1, kMaxPageEntries));
  query.after = static_cast<int64_t>(after.value_or(INT64_MAX));
  query.limit = limit.value_or(query.limit);
  return query;
}

json::value OrNull(const std::string& text) {
  return text.empty() ? json::value() : json::value(text);
}

Task<Result<>> ListAudit(const Call& call) {
  CO_ASSIGN_OR_RETURN(AuditQuery query, ParseAuditQuery(call));
  const size_t limit = query.limit++;
  // Entries that are still on their way to the store come first. On a full disk they never arrive.
  std::ignore =
      co_await call.service.store().Write([](Records& /*records*/) { return Result<>(); });
  CO_ASSIGN_OR_RETURN(const std::vector<AuditRecord> found,
                      co_await call.service.store().Read(
                          [&](const Records& records) { return records.ListAudit(query); }));
  json::array entries;
  for (const AuditRecord& entry : std::span(found).first(std::min(found.size(), limit))) {
    entries.push_back(json::object{{"time", Timestamp(entry.time)},
                                   {"event", entry.event},
                                   {"tenant", OrNull(entry.tenant.text)},
                                   {"actor", entry.actor},
                                   {"job", OrNull(entry.job.text)},
                                   {"detail", entry.detail}});
  }
  json::object answer;
  answer["entries"] = std::move(entries);
  answer["next"] = OrNull(found.size() > limit ? std::to_string(found[limit - 1].sequence) : "");
  co_return co_await call.Reply(answer);
}

constexpr Route kRoutes[] = {
    {"POST", "/v1/reload", Access::kOperator, "", Reload},
    {"POST", "/v1/drain", Access::kOperator, "timeout", Drain},
    {"DELETE", "/v1/drain", Access::kOperator, "", Undrain},
    {"POST", "/v1/gc", Access::kOperator, "dry_run older_than", Collect},
    {"GET", "/v1/quarantine", Access::kOperator, "", ListQuarantined},
    {"POST", "/v1/quarantine/*/release", Access::kOperator, "", Release},
    {"GET", "/v1/audit", Access::kOperator, "tenant event job limit after", ListAudit},
};

}  // namespace

std::span<const Route> UpkeepRoutes() { return kRoutes; }

}  // namespace bulkhead::api
