#include "service/execution.h"

#include "gate/artifacts/importer.h"
#include "store/layout.h"

namespace bulkhead {
namespace {

// Quick enough for the loop: a folder that has ever held much is left to the importer.
bool IsPlainlyEmpty(const Dir& folder) {
  const Result<struct stat> status = Stat(folder.fd());
  return status && status->st_size <= status->st_blksize && folder.List(0);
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
  if (job_.obstacle) co_return Verdict{Outcome::kError, job_.obstacle};
  if (spec.prepare) {
    const Clock::time_point since = Clock::now();
    const Result<Verdict> prepared = co_await Prepare(*spec.prepare);
    job_.result.timings.prepare = Milliseconds(Clock::now() - since);
    if (!prepared) co_return Verdict{Outcome::kError, prepared.error()};
    if (prepared->outcome != Outcome::kSucceeded) co_return *prepared;
  }

  RunPlan plan{.timeout = spec.limits.timeout,
               .input = job_.input ? job_.input->path : "",
               .layer = layer_ ? layer_->path() : "",
               .wanted = {.max_bytes = spec.limits.max_output,
                          .max_entries = MaxOutputEntries(spec.limits.max_files)}};
  for (const std::string& glob : spec.collect) plan.wanted.globs.push_back(BelowScratch(glob));
  for (const std::string& step : spec.steps) plan.commands.push_back({"/bin/sh", "-c", step});
  plan.commands.push_back(spec.command);
  co_return co_await RunInSandbox(std::move(plan), job_.result.steps);
}

Task<Verdict> Execution::RunInSandbox(RunPlan plan, std::vector<StepResult>& steps) {
  if (cancelled_) co_return Verdict{Outcome::kCancelled};
  if (const Result<> room = site_.storage.CheckSpace(); !room) {
    co_return Verdict{Outcome::kError, room.error()};
  }
  Pool::Claim claim = runtimes_.pool(job_.runtime())
                          .Take({ResourcesOf(job_.spec.limits), job_.rootfs->image->path(),
                                 job_.rootfs->accounts.path()});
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
  if (!output) {
    if (output.error().code == Code::kTooLarge) {
      co_return Verdict{Outcome::kOutputLimit, output.error()};
    }
    co_return Verdict{Outcome::kError, Within("cannot import the output", output.error()).error()};
  }
  job_.imported.emplace(std::move(*output), std::move(blobs));
  co_return std::nullopt;
}

}  // namespace bulkhead
