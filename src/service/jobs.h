// What clients can do with jobs. Another tenant's job is one that does not exist.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "service/job_runner.h"

namespace bulkhead {

struct Submission {
  TenantId tenant;
  std::string body;             // JSON.
  std::string idempotency_key;  // Empty for none.
  bool attached = false;
};

struct ArtifactFile {
  Fd file;
  uint64_t size = 0;
};

class Jobs {
 public:
  using View = std::shared_ptr<JobView>;

  Jobs(Site site, JobRunner& runner, Images& images, Inputs& inputs, const Runtimes& runtimes);

  // Takes up the jobs that an earlier run left unfinished.
  Task<Result<>> Recover();

  // Returns once the job is durable.
  Task<Result<View>> Submit(Submission submission);
  Result<View> Find(const TenantId& tenant, const JobId& id) const;

  // Does nothing to a finished job.
  void Cancel(const JobView& job);
  // Waits until what has happened to the job so far, such as a cancel, would survive a crash.
  Task<> AwaitSaved(View job);
  std::vector<View> ListUnfinished(const TenantId& tenant) const;

  Task<Result<>> Erase(View job);
  Result<std::shared_ptr<JobLog>> OpenLog(const JobView& job, uint32_t generation) const;
  Result<ArtifactFile> OpenArtifact(const JobView& job, std::string_view path) const;

 private:
  // Null if the key is new.
  Result<View> FindRepeated(const Submission& submission, const std::string& hash) const;
  Task<Result<>> Equip(Job& job, std::string pinned_digest);
  json::object Record(const Job& job, const std::string& image_digest) const;

  Site site_;
  JobRunner& runner_;
  Images& images_;
  Inputs& inputs_;
  const Runtimes& runtimes_;
  std::string host_kernel_;
};

}  // namespace bulkhead
