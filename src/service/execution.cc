#include "service/execution.h"

#include <algorithm>

#include "base/escape.h"
#include "base/glob.h"
#include "gate/artifacts/importer.h"
#include "service/input_variants.h"
#include "service/job_journal.h"
#include "store/digest.h"
#include "store/layout.h"

namespace bulkhead {
namespace {

// Quick enough for the loop: a folder that has ever held much is left to the importer.
bool IsPlainlyEmpty(const Dir& folder) {
  const Result<struct stat> status = Stat(folder.fd());
  return status && status->st_size <= status->st_blksize && folder.List(0);
}

std::vector<std::string> ListUnmatched(std::vector<std::string> globs,
                                       const ImportedOutput& output) {
  std::erase_if(globs, [&](const std::string& glob) {
    const std::array below{BelowScratch(glob)};
    const auto matches = [&](const auto& entry) { return GlobSelects(below, entry.path, false); };
    return std::ranges::any_of(output.artifacts, matches) ||
           std::ranges::any_of(output.rejected, matches);
  });
  return globs;
}

Verdict ImportFailure(Error error) {
  if (error.code == Code::kTooLarge) return {Outcome::kOutputLimit, std::move(error)};
  // The sandbox's disk is a sparse file, whose writes fail late.
  if (error.system_error == EIO) error.message += "; the host's disk may have run out of space";
  return {Outcome::kError, Within("cannot import the output", std::move(error)).error()};
}

}  // namespace

Execution::~Execution() {
  run_.reset();
  layer_.reset();
  layers_.Trim();
}

Task<Verdict> Execution::Run() {
  Verdict verdict = co_await RunStages();
  const Result<> closed = job_.log->collector()->Close();
  if (!closed && verdict.outcome != Outcome::kError) {
    verdict = {Outcome::kError, Within("cannot store the log", closed.error()).error()};
  }
  returned_ = true;
  job_.changed.Notify();
  co_return cancelled_ ? Verdict{Outcome::kCancelled} : verdict;
}

Task<Verdict> Execution::RunStages() {
  const JobSpec& spec = job_.spec;
  // Or a queue of jobs could go on storing logs past the tenant's limit.
  if (const Result<> room = site_.tenants.CheckStorage(job_.result.tenant); !room) {
    co_return Verdict{Outcome::kError, room.error()};
  }
  if (const Result<> staged = co_await StageInput(); !staged) {
    co_return Verdict{Outcome::kError, staged.error()};
  }
  if (spec.prepare) {
    const Clock::time_point since = Clock::now();
    const Result<Verdict> prepared = co_await Prepare(*spec.prepare);
    job_.result.timings.prepare = Milliseconds(Clock::now() - since);
    if (!prepared) co_return Verdict{Outcome::kError, prepared.error()};
    if (prepared->outcome != Outcome::kSucceeded) co_return *prepared;
    if (job_.on_prepared) job_.on_prepared(layer_, job_.rootfs);
  }

  RunPlan plan{.timeout = spec.limits.timeout,
               .input = input_ ? input_->path : "",
               .layer = layer_ ? layer_->path() : "",
               .wanted = {.max_bytes = spec.limits.max_output,
                          .max_entries = MaxOutputEntries(spec.limits.max_files)}};
  for (const std::string& glob : spec.collect) plan.wanted.globs.push_back(BelowScratch(glob));
  for (const std::string& step : spec.steps) plan.commands.push_back({"/bin/sh", "-c", step});
  plan.commands.push_back(spec.command);
  co_return co_await RunInSandbox(std::move(plan), job_.result.steps);
}

Task<Result<>> Execution::StageInput() {
  if (job_.input) input_ = *job_.input;
  const std::map<std::string, std::string>& files = job_.spec.files;
  if (files.empty()) co_return Result<>();
  const Clock::time_point since = Clock::now();
  const Input stored = input_.value_or(Input{});
  CO_ASSIGN_OR_RETURN(OwnedFolder staged, site_.storage.MakeFolder());
  CO_RETURN_IF_ERROR(co_await site_.workers.Run([&]() -> Result<> {
    RETURN_IF_ERROR(LinkInput(site_.storage.state(), stored.path, {}, staged, cancelled_));
    return AddFiles(staged, files);
  }));
  input_ = {amended_input_.emplace(std::move(staged)).path(),
            Sha256Hex(stored.content_digest + JsonText(ToJson(files)))};
  job_.result.timings.stage = Milliseconds(Clock::now() - since);
  co_return Result<>();
}

Task<Verdict> Execution::RunInSandbox(RunPlan plan, std::vector<StepResult>& steps) {
  if (cancelled_) co_return Verdict{Outcome::kCancelled};
  if (const Result<> room = site_.storage.CheckSpace(); !room) {
    co_return Verdict{Outcome::kError, room.error()};
  }
  Pool::Claim claim = runtimes_.pool(job_.runtime())
                          .Take({ResourcesOf(job_.spec.limits), job_.rootfs->image->path(),
                                 job_.rootfs->accounts.path()});
  runtimes_.FitPools();
  job_.result.record["pooled"] = claim.pooled;
  const Verdict verdict =
      co_await run_.emplace(site_, job_, std::move(claim.sandbox)).Run(std::move(plan), steps);
  for (const auto& [name, value] : runtimes_.runtime(job_.runtime()).record()) {
    job_.result.record[name] = value;
  }
  job_.result.ended = steps.empty() ? Termination{} : steps.back().ended;
  co_return verdict;
}

void Execution::Cancel() {
  cancelled_ = true;
  if (run_) run_->Stop();
  layers_.unclaimed().Notify();
}

Task<bool> Execution::AwaitStop() {
  co_await job_.changed.Until([&] { return returned_; });
  co_return !run_ || run_->sandbox().stopped();
}

Task<> Execution::AwaitOverdueStop() {
  if (!run_) co_return;
  Sandbox& sandbox = run_->sandbox();
  co_await sandbox.changed().Until([&] { return sandbox.stopped(); });
}

Task<std::optional<Verdict>> Execution::Import() {
  // A dependency step that was cut short publishes nothing.
  if (!run_ || job_.result.steps.empty()) co_return std::nullopt;
  const Result<const Remains*> remains = co_await run_->sandbox().OpenRemains();
  if (!remains) {
    const bool too_large = remains.error().code == Code::kTooLarge;
    co_return Verdict{too_large ? Outcome::kOutputLimit : Outcome::kError,
                      Within(too_large ? "the output is past --max-output or --max-files"
                                       : "cannot import the output",
                             remains.error())
                          .error()};
  }
  const Dir& written = (*remains)->output;
  const Dir& scratch = (*remains)->scratch;
  const JobSpec& spec = job_.spec;
  if (!written || (spec.collect.empty() && IsPlainlyEmpty(written))) co_return std::nullopt;

  const ImportRequest request{&written, scratch ? &scratch : nullptr, spec.collect,
                              spec.limits.max_output, spec.limits.max_files};
  const std::string destination = BlobsPath(job_.result.tenant, job_.result.id);
  std::optional<OwnedFolder> blobs;
  const auto make_blobs = [&]() -> Result<Dir> {
    RETURN_IF_ERROR(site_.storage.CheckSpace());
    ASSIGN_OR_RETURN(OwnedFolder staged, site_.storage.MakeFolder());
    return blobs.emplace(std::move(staged)).Open();
  };
  Result<ImportedOutput> output = co_await site_.workers.Run([&]() -> Result<ImportedOutput> {
    ASSIGN_OR_RETURN(ImportedOutput imported, ImportOutput(request, make_blobs, cancelled_));
    if (!blobs) return imported;
    RETURN_IF_ERROR(blobs->MoveTo(destination));
    RETURN_IF_ERROR(blobs->SyncName());
    return imported;
  });
  if (!output) co_return ImportFailure(output.error());
  Result<Tenants::Claim> claim =
      site_.tenants.ClaimStorage(job_.result.tenant, StoredBytesOf(output->artifacts));
  if (!claim) co_return Verdict{Outcome::kOutputLimit, claim.error()};
  if (!job_.spec.collect.empty()) {
    const std::vector<std::string> unmatched =
        co_await site_.workers.Run([&] { return ListUnmatched(spec.collect, *output); });
    for (const std::string& glob : unmatched)
      job_.result.warnings.push_back("no file was collected for " + Quoted(glob));
  }
  job_.imported.emplace(std::move(*output), std::move(blobs), std::move(*claim));
  co_return std::nullopt;
}

}  // namespace bulkhead
