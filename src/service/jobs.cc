#include "service/jobs.h"

#include <sys/utsname.h>

#include "base/escape.h"
#include "gate/logs/reader.h"
#include "image/image_name.h"
#include "service/job_journal.h"
#include "store/digest.h"
#include "store/layout.h"

namespace bulkhead {
namespace {

std::string HostKernel() {
  utsname names{};
  uname(&names);
  return fmt::format("{} {} {}", names.sysname, names.release, names.machine);
}

json::array Mounts(const JobSpec& spec) {
  json::array mounts;
  const auto add = [&](const char* path, const char* source, const char* access) {
    mounts.push_back(json::object{{"path", path}, {"source", source}, {"access", access}});
  };
  add("/", "image", "private");
  if (spec.image == kHostImageName) add("/usr", "host", "read-only");
  const bool has_input = !spec.input.empty() || !spec.files.empty();
  if (has_input) add("/input", "input", "read-only");
  add("/scratch", has_input ? "input" : "disk", "private");
  add("/output", "disk", "private");
  add("/tmp", "disk", "private");
  return mounts;
}

Jobs::View ViewOf(JobRecord record) {
  const auto view = std::make_shared<JobView>();
  view->result = {.id = record.id,
                  .tenant = record.tenant,
                  .generation = record.progress.generation,
                  .state = record.progress.state};
  view->final_text = std::move(record.progress.result);
  return view;
}

Result<JobSpec> ParseRequest(std::string_view body) {
  ASSIGN_OR_RETURN(const json::value asked, ParseJson(body));
  ASSIGN_OR_RETURN(JobSpec spec, ParseJobSpec(asked));
  if (spec.image.empty()) spec.image = kHostImageName;
  if (spec.runtime == RuntimeClass::kMicrovm && spec.image == kHostImageName) {
    return Fail(Code::kInvalid,
                "the microvm class cannot use the image 'host'; name one with --image");
  }
  return spec;
}

}  // namespace

Jobs::Jobs(Site site, JobRunner& runner, Images& images, Inputs& inputs, const Runtimes& runtimes)
    : site_(site),
      runner_(runner),
      images_(images),
      inputs_(inputs),
      runtimes_(runtimes),
      host_kernel_(HostKernel()) {}

json::object Jobs::Record(const Job& job, const std::string& image_digest) const {
  const JobSpec& spec = job.spec;
  json::object record = runtimes_.runtime(job.runtime()).record();
  record["host_kernel"] = host_kernel_;
  record["image"] = spec.image;
  record["image_digest"] = image_digest;
  record["mounts"] = Mounts(spec);
  record["network"] = "none";
  record["limits"] = ToJson(spec.limits);
  record["overhead_memory_bytes"] = job.overhead;
  record["admission"] = "in order of arrival, within the host's capacity";
  record["pooled"] = false;
  return record;
}

Task<Result<>> Jobs::Equip(Job& job, std::string pinned_digest) {
  const JobSpec& spec = job.spec;
  job.overhead = runtimes_.runtime(job.runtime()).Overhead(ResourcesOf(spec.limits));
  if (!spec.input.empty()) {
    CO_ASSIGN_OR_RETURN(job.input, inputs_.Use(job.result.tenant, spec.input));
  }
  CO_ASSIGN_OR_RETURN(job.rootfs,
                      co_await images_.Resolve(spec.image, spec.user, std::move(pinned_digest)));
  co_return Result<>();
}

Task<Result<>> Jobs::Recover() {
  CO_ASSIGN_OR_RETURN(const std::vector<JobRecord> records,
                      site_.store.reader().ListUnfinishedJobs());
  std::vector<std::shared_ptr<Job>> jobs;
  for (const JobRecord& record : records) {
    const Result<std::shared_ptr<Job>> restored = RestoreJob(record);
    if (!restored) co_return Within("cannot resume job " + record.id.text, restored.error());
    Job& job = *jobs.emplace_back(*restored);
    if (const Result<> equipped = co_await Equip(job, record.image_digest); !equipped) {
      job.obstacle = equipped.error();
    }
    const bool will_run = job.rootfs && job.result.state == JobState::kQueued;
    job.result.record = Record(job, will_run ? job.rootfs->digest : record.image_digest);
    if (job.result.state == JobState::kQueued) continue;

    // Imported, perhaps, but never published.
    site_.storage.Discard(BlobsPath(record.tenant, record.id));
    CO_ASSIGN_OR_RETURN(job.log, OpenLog(job, job.result.generation));
    if (job.log->end() > 0) job.result.logs = RecountLog(job.log->file()).value_or(LogTotals{});
  }
  images_.DropUnnamed();
  co_return runner_.Resume(jobs);
}

Result<Jobs::View> Jobs::FindRepeated(const Submission& submission, const std::string& hash) const {
  const std::string& key = submission.idempotency_key;
  if (key.empty()) return nullptr;
  const auto check = [&](const std::string& first_hash) -> Result<> {
    if (first_hash == hash) return {};
    return Fail(Code::kConflict, "the Idempotency-Key {} was used for another job", Quoted(key));
  };
  for (const auto& [id, job] : runner_.jobs()) {
    if (job->result.tenant != submission.tenant || job->idempotency_key != key) continue;
    RETURN_IF_ERROR(check(job->request_hash));
    return job;
  }
  ASSIGN_OR_RETURN(std::optional<JobRecord> record,
                   site_.store.reader().FindJobByKey(submission.tenant, key));
  if (!record) return nullptr;
  RETURN_IF_ERROR(check(record->request_hash));
  return ViewOf(std::move(*record));
}

Task<Result<Jobs::View>> Jobs::Submit(Submission submission) {
  CO_ASSIGN_OR_RETURN(JobSpec spec, ParseRequest(submission.body));
  const std::string hash =
      submission.idempotency_key.empty() ? "" : Sha256Hex(JsonText(ToJson(spec)));
  const std::shared_ptr<Job> job = MakeJob(submission.tenant, {RandomName()}, std::move(spec));
  job->idempotency_key = submission.idempotency_key;
  job->request_hash = hash;
  job->attached = submission.attached;
  job->request_bytes = submission.body.size();
  const Result<> equipped = co_await Equip(*job, "");

  // Nothing is awaited from here until the job is accepted, so no twin can slip in between.
  CO_ASSIGN_OR_RETURN(View view, FindRepeated(submission, hash));
  if (!view) {
    CO_RETURN_IF_ERROR(runner_.CheckRoom(*job));
    CO_RETURN_IF_ERROR(equipped);
    job->result.record = Record(*job, job->rootfs->digest);
    runner_.Accept(job);
    view = job;
  }

  const auto live = runner_.jobs().find(view->result.id);
  if (live == runner_.jobs().end()) co_return view;
  const std::shared_ptr<Job> accepted = live->second;
  co_await accepted->changed.Until([&] { return accepted->acceptance.has_value(); });
  const Result<> stored = accepted->acceptance.value_or(Result<>());
  if (stored) co_return view;
  runner_.Cancel(accepted);
  co_return Within("cannot store the job", stored.error());
}

Result<Jobs::View> Jobs::Find(const TenantId& tenant, const JobId& id) const {
  const auto live = runner_.jobs().find(id);
  if (live != runner_.jobs().end() && live->second->result.tenant == tenant) return live->second;
  ASSIGN_OR_RETURN(std::optional<JobRecord> record, site_.store.reader().GetJob(tenant, id));
  if (!record) return Fail(Code::kNotFound, "there is no job {}", Quoted(id.text));
  if (record->progress.state != JobState::kFinished) {
    return Fail(Code::kUnavailable, "job {} waits for the daemon's next start", id.text);
  }
  return ViewOf(std::move(*record));
}

void Jobs::Cancel(const JobView& job) {
  const auto live = runner_.jobs().find(job.result.id);
  if (live != runner_.jobs().end()) runner_.Cancel(live->second);
}

Task<> Jobs::AwaitSaved(View job) {
  const auto found = runner_.jobs().find(job->result.id);
  if (found == runner_.jobs().end()) co_return;
  const std::shared_ptr<Job> live = found->second;
  co_await live->changed.Until([&] {
    const bool finishing = live->lifecycle.state() == JobState::kFinished;
    return finishing ? live->result.state == JobState::kFinished : live->unsaved_writes == 0;
  });
}

std::vector<Jobs::View> Jobs::ListUnfinished(const TenantId& tenant) const {
  std::vector<View> unfinished;
  for (const auto& [id, job] : runner_.jobs()) {
    if (job->result.tenant == tenant && job->lifecycle.state() != JobState::kFinished) {
      unfinished.push_back(job);
    }
  }
  return unfinished;
}

Task<Result<>> Jobs::Erase(View job) {
  const JobResult& result = job->result;
  if (runner_.jobs().contains(result.id)) {
    co_return Fail(Code::kConflict, "job {} is {}, and can be erased only once it has finished",
                   result.id.text, Name(result.state));
  }
  // The files go first: nothing would lead to them without the record.
  CO_RETURN_IF_ERROR(co_await site_.storage.Erase(JobPath(result.tenant, result.id)));
  co_return co_await site_.store.Write(
      [&](Records& records) { return records.DeleteJob(result.tenant, result.id); });
}

Result<std::shared_ptr<JobLog>> Jobs::OpenLog(const JobView& job, uint32_t generation) const {
  const JobResult& result = job.result;
  if (generation < 1 || generation > result.generation) {
    return Fail(Code::kNotFound, "job {} has no generation {}", result.id.text, generation);
  }
  if (job.log && generation == result.generation) return job.log;
  return JobLog::OpenStored(site_.storage.state(), JobPath(result.tenant, result.id), generation);
}

Result<ArtifactFile> Jobs::OpenArtifact(const JobView& job, std::string_view path) const {
  const JobResult& result = job.result;
  ASSIGN_OR_RETURN(const std::optional<Artifact> artifact,
                   site_.store.reader().GetArtifact(result.tenant, result.id, path));
  if (!artifact) {
    return Fail(Code::kNotFound, "job {} has no artifact {}", result.id.text, Quoted(path));
  }
  const std::string blob = BlobsPath(result.tenant, result.id) + "/" + artifact->sha256;
  ASSIGN_OR_RETURN(Fd file, site_.storage.state().OpenBeneath(blob, O_RDONLY));
  return ArtifactFile{std::move(file), artifact->size};
}

}  // namespace bulkhead
