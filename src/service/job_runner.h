// Holds the unfinished jobs, and carries out what their lifecycles and admission decide.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "control/admission.h"
#include "runtime/jail_client.h"
#include "runtime/runtimes.h"
#include "service/job.h"
#include "service/layers.h"

namespace bulkhead {

struct JobCounts {
  size_t queued = 0;
  size_t running = 0;  // The stopping too.
  size_t quarantined = 0;
};

class JobRunner {
 public:
  using Jobs = std::map<JobId, std::shared_ptr<Job>>;

  JobRunner(Site site, Capacity capacity, Layers& layers, Runtimes& runtimes, JailClient& jail)
      : site_(site), layers_(layers), runtimes_(runtimes), jail_(jail), admission_(capacity) {}

  // Fails once the daemon is closing.
  Result<> CheckOpen() const;
  // Also fails if a new job can never fit, or the queue or the disk is full.
  Result<> CheckRoom(const Job& job) const;
  // Takes a new job that has passed CheckRoom. Its `acceptance` tells when it is stored.
  void Accept(const std::shared_ptr<Job>& job);
  // Sweeps what earlier runs left and takes up their jobs, oldest first. Call it once.
  Result<> Resume(const std::vector<std::shared_ptr<Job>>& jobs);
  void Cancel(const std::shared_ptr<Job>& job);
  // Cancels what runs and starts nothing more. Returns when each such job has settled.
  Task<> Close();

  const Jobs& jobs() const { return jobs_; }
  JobCounts Count() const;
  const Admission& admission() const { return admission_; }
  // Notified when a job settles or leaves.
  Signal& changed() { return changed_; }

 private:
  void Add(const std::shared_ptr<Job>& job);
  void Apply(const std::shared_ptr<Job>& job, const Lifecycle::Event& event);
  void Perform(const std::shared_ptr<Job>& job, const Action& action);
  void BeginGeneration(Job& job);
  void Enqueue(const std::shared_ptr<Job>& job);
  void AdmitWaiting();
  void Announce(Job& job);

  Task<> Execute(std::shared_ptr<Job> job);
  Task<> ConfirmStop(std::shared_ptr<Job> job);
  Task<> Import(std::shared_ptr<Job> job);
  Task<> Finish(std::shared_ptr<Job> job, Action action);
  Task<> SaveFailure(Job& job, JobResult result, Error cause);
  Task<> Sweep(std::string instance);

  Site site_;
  Layers& layers_;
  Runtimes& runtimes_;
  JailClient& jail_;
  Admission admission_;
  Jobs jobs_;
  size_t request_bytes_ = 0;
  std::set<std::string> unswept_;
  bool closing_ = false;
  Signal changed_;
};

}  // namespace bulkhead
