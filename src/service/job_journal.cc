#include "service/job_journal.h"

#include "base/log.h"

namespace bulkhead {
namespace {

Lifecycle::Policy PolicyOf(const JobSpec& spec) { return {spec.retries, spec.publish_always}; }

Result<> InsertAll(Records& records, const std::vector<AuditRecord>& entries) {
  for (const AuditRecord& entry : entries) RETURN_IF_ERROR(records.InsertAudit(entry));
  return {};
}

// What an unfinished job's record holds in place of a result.
std::string Checkpoint(const Job& job) {
  json::object checkpoint;
  checkpoint["created_at"] = job.result.created_at;
  checkpoint["cancelled"] = job.lifecycle.outcome() == Outcome::kCancelled;
  checkpoint["attached"] = job.attached;
  if (!job.result.session.empty()) checkpoint["session"] = job.result.session;
  checkpoint["queued_after"] =
      std::chrono::round<std::chrono::milliseconds>(job.queued_at - job.accepted_at).count();
  checkpoint["earlier_log_bytes"] = job.earlier_log_bytes;
  return JsonText(checkpoint);
}

}  // namespace

std::string Summarise(json::object result) {
  for (const char* key : {"record", "rejected", "artifacts", "patch", "steps"}) {
    result.stable_erase(key);
  }
  return JsonText(result);
}

uint64_t StoredBytesOf(const std::vector<Artifact>& artifacts) {
  uint64_t bytes = 0;
  for (const Artifact& artifact : artifacts) bytes += artifact.size + kStoredBytesPerEntry;
  return bytes;
}

uint64_t StoredBytesOf(const std::optional<PatchResult>& patch) {
  return patch ? patch->size + kStoredBytesPerEntry : 0;
}

std::shared_ptr<Job> MakeJob(const TenantId& tenant, const JobId& id, JobSpec spec) {
  const Lifecycle lifecycle(PolicyOf(spec));
  const auto job = std::make_shared<Job>(std::move(spec), lifecycle);
  job->result = {.id = id,
                 .tenant = tenant,
                 .queue = job->spec.queue,
                 .command = job->spec.command,
                 .input = job->spec.input,
                 .labels = job->spec.labels,
                 .created_at = UnixMilliseconds()};
  job->stdin_route.offered = job->spec.open_stdin;
  return job;
}

void SaveProgress(Store& store, const std::shared_ptr<Job>& job) {
  const JobResult& result = job->result;
  JobRecord record{.tenant = result.tenant,
                   .id = result.id,
                   .progress = {result.state, result.generation, job->run_name,
                                Summarise(ToJson(result)), Checkpoint(*job)}};
  Records::Work work;
  if (std::exchange(job->inserted, true)) {
    work = [record = std::move(record)](Records& records) {
      return records.UpdateJob(record.tenant, record.id, record.progress);
    };
  } else {
    record.spec = JsonText(ToJson(job->spec));
    record.image_digest = job->rootfs->digest;
    record.idempotency_key = job->idempotency_key;
    record.request_hash = job->request_hash;
    work = [record = std::move(record), labels = result.labels](Records& records) {
      return records.InsertJob(record, labels);
    };
  }
  ++job->unsaved_writes;
  auto audited = [work = std::move(work),
                  audit = std::exchange(job->unsaved_audit, {})](Records& records) -> Result<> {
    RETURN_IF_ERROR(work(records));
    return InsertAll(records, audit);
  };
  store.Submit(std::move(audited), [job](const Result<>& saved) {
    if (!job->acceptance) job->acceptance = saved;
    LogIfError(saved);
    job->saved = saved;
    --job->unsaved_writes;
    job->changed.Notify();
  });
}

Task<Result<std::string>> SaveResult(Store& store, Job& job, const JobResult& result) {
  json::object object = ToJson(result);
  JobProgress progress{.state = result.state, .generation = result.generation};
  progress.result = JsonText(object);
  progress.summary = Summarise(std::move(object));
  progress.finished_at = result.finished_at.value_or(0);
  progress.size = job.request_bytes + progress.result.size() + job.earlier_log_bytes +
                  job.log->end() + StoredBytesOf(result.artifacts) + StoredBytesOf(result.patch);
  const std::vector<AuditRecord> audit = job.unsaved_audit;
  CO_RETURN_IF_ERROR(co_await store.Write([&](Records& records) -> Result<> {
    RETURN_IF_ERROR(records.UpdateJob(result.tenant, result.id, progress, result.artifacts));
    return InsertAll(records, audit);
  }));
  co_return std::move(progress.result);
}

Result<std::shared_ptr<Job>> RestoreJob(const JobRecord& record) {
  ASSIGN_OR_RETURN(const json::value asked, ParseJson(record.spec));
  ASSIGN_OR_RETURN(JobSpec spec, ParseJobSpec(asked));
  ASSIGN_OR_RETURN(const json::value checkpoint, ParseJson(record.progress.result));
  const json::object* fields = checkpoint.if_object();
  const json::value* created_at = fields != nullptr ? fields->if_contains("created_at") : nullptr;
  const json::value* cancelled = fields != nullptr ? fields->if_contains("cancelled") : nullptr;
  if (created_at == nullptr || !created_at->is_int64() || cancelled == nullptr) {
    return Fail(Code::kInternal, "its record is damaged");
  }

  std::shared_ptr<Job> job = MakeJob(record.tenant, record.id, std::move(spec));
  // Its client has been told that it is lost, and may have run it again.
  const json::value* attached = fields->if_contains("attached");
  job->attached = attached != nullptr && *attached == true;
  if (job->attached) job->spec.retries = 0;
  if (const json::value* session = fields->if_contains("session");
      session && session->is_string()) {
    job->result.session = session->get_string();
  }
  // Format 1 has neither.
  const auto number = [&](std::string_view name) {
    const json::value* value = fields->if_contains(name);
    return value != nullptr && value->is_int64() ? value->get_int64() : 0;
  };
  job->earlier_log_bytes = static_cast<uint64_t>(number("earlier_log_bytes"));
  const JobProgress& progress = record.progress;
  job->lifecycle =
      Lifecycle(PolicyOf(job->spec), progress.state, progress.generation,
                *cancelled == true ? std::optional(Outcome::kCancelled) : std::nullopt);
  job->result.state = job->lifecycle.state();
  job->result.generation = progress.generation;
  const std::chrono::milliseconds age(job->result.created_at - created_at->get_int64());
  job->result.created_at = created_at->get_int64();
  job->accepted_at -= std::max(age, std::chrono::milliseconds(0));
  job->queued_at = job->accepted_at + std::chrono::milliseconds(number("queued_after"));
  job->idempotency_key = record.idempotency_key;
  job->request_hash = record.request_hash;
  job->request_bytes = record.spec.size();
  job->run_name = progress.instance;
  job->inserted = true;
  job->acceptance.emplace();
  return job;
}

}  // namespace bulkhead
