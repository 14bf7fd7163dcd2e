#include "service/session.h"

#include "model/field_reader.h"
#include "service/job_network.h"

namespace bulkhead {
namespace {

constexpr std::array<std::string_view, 4> kStateNames{"starting", "running", "paused", "ended"};

struct Reason {
  std::string_view name;
  std::string_view words;
};
constexpr std::array<Reason, 6> kReasons{{{"asked", "it was asked to"},
                                          {"idle", "it was idle"},
                                          {"deadline", "it reached its deadline"},
                                          {"restart", "the daemon was restarted or drained"},
                                          {"lost", "its sandbox was lost"},
                                          {"out_of_memory", "it ran out of memory"}}};

bool HasProcesses(const Session& session) { return session.live && session.live->open(); }

json::value OrNull(const std::string& text) {
  return text.empty() ? json::value() : json::value(text);
}

}  // namespace

std::string DescribePause(const Session& session) {
  return fmt::format("the session paused because {}; it has its files {} its processes",
                     kReasons.at(std::to_underlying(session.pause_reason)).words,
                     HasProcesses(session) ? "and" : "but not");
}

json::object ToJson(const Session& session) {
  const JobSpec& job = session.spec.job;
  json::object object;
  object["id"] = session.id.text;
  object["tenant"] = session.tenant.text;
  object["origin"] = OrNull(session.origin.text);
  object["image"] = job.image;
  object["image_digest"] = session.image_digest;
  object["runtime"] = Name(job.runtime.value_or(RuntimeClass::kContainer));
  object["input"] = OrNull(job.input);
  object["labels"] = ToJson(job.labels);
  object["limits"] = ToJson(job.limits);
  object["created_at"] = Timestamp(session.created_at);
  object["stored_bytes"] = session.stored_bytes;
  if (session.is_snapshot) return object;

  object["state"] = kStateNames.at(std::to_underlying(session.state));
  object["paused"] = nullptr;
  if (session.state == SessionState::kPaused) {
    object["paused"] = {{"reason", kReasons.at(std::to_underlying(session.pause_reason)).name},
                        {"processes_kept", HasProcesses(session)},
                        {"message", DescribePause(session)}};
  }
  object["job"] = OrNull(session.last_job.text);
  object["deadline"] = Timestamp(session.deadline);
  object["idle_seconds"] =
      session.spec.idle ? json::value(Milliseconds(*session.spec.idle) / 1000) : json::value();
  const std::vector<std::string>& allow = session.narrowed ? *session.narrowed : job.allow;
  object["allow"] = json::array(allow.begin(), allow.end());

  // As a job's result has them.
  JobResult result{.error = session.error, .warnings = session.warnings};
  if (session.job) result.record = session.job->result.record;
  if (HasProcesses(session)) session.live->network()->Report(nullptr, result);
  json::object shared = ToJson(result);
  for (const char* name : {"error", "warnings", "egress", "record"})
    object[name] = std::move(shared[name]);
  return object;
}

SessionRecord ToRecord(const Session& session) {
  json::object state;
  state["spec"] = ToJson(session.spec);
  state["is_snapshot"] = session.is_snapshot;
  state["origin"] = session.origin.text;
  state["notes"] = session.notes;
  if (session.narrowed)
    state["narrowed"] = json::array(session.narrowed->begin(), session.narrowed->end());
  state["created_at"] = session.created_at;
  state["deadline"] = session.deadline;
  state["paused_at"] = session.state == SessionState::kPaused ? session.paused_at : 0;
  state["last_job"] = session.last_job.text;
  state["has_run"] = session.has_run;
  state["image_digest"] = session.image_digest;
  state["layer"] = session.layer ? session.layer->path() : "";
  return {session.tenant, session.id.text, JsonText(state)};
}

Result<std::shared_ptr<Session>> RestoreSession(const SessionRecord& record, std::string& layer) {
  ASSIGN_OR_RETURN(const json::value state, ParseJson(record.state));
  if (!state.is_object()) return Fail(Code::kInternal, "its record is damaged");
  const FieldReader fields(state.get_object(), "");
  const json::value* spec = fields.Find("spec");
  const json::value* notes = fields.Find("notes");
  if (spec == nullptr || notes == nullptr || !notes->is_object())
    return Fail(Code::kInternal, "its record is damaged");

  auto session = std::make_shared<Session>();
  session->id = {record.id};
  session->tenant = record.tenant;
  session->notes = notes->get_object();
  ASSIGN_OR_RETURN(session->spec, ParseSessionSpec(*spec));
  RETURN_IF_ERROR(fields.Read("is_snapshot", session->is_snapshot));
  RETURN_IF_ERROR(fields.Read("origin", session->origin.text));
  if (fields.Find("narrowed") != nullptr)
    RETURN_IF_ERROR(fields.Read("narrowed", session->narrowed.emplace()));
  RETURN_IF_ERROR(fields.Read("created_at", session->created_at, ParseCount));
  RETURN_IF_ERROR(fields.Read("deadline", session->deadline, ParseCount));
  RETURN_IF_ERROR(fields.Read("paused_at", session->paused_at, ParseCount));
  RETURN_IF_ERROR(fields.Read("last_job", session->last_job.text));
  RETURN_IF_ERROR(fields.Read("has_run", session->has_run));
  RETURN_IF_ERROR(fields.Read("image_digest", session->image_digest));
  RETURN_IF_ERROR(fields.Read("layer", layer));
  session->state = SessionState::kPaused;
  session->pause_reason = PauseReason::kRestart;
  if (session->paused_at == 0) session->paused_at = UnixMilliseconds();
  return session;
}

}  // namespace bulkhead
