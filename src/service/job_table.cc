#include "service/job_table.h"

namespace bulkhead {
namespace {

JobTable::Jobs ValuesOf(const std::map<JobId, std::shared_ptr<Job>>& jobs) {
  JobTable::Jobs values;
  values.reserve(jobs.size());
  for (const auto& [id, job] : jobs) values.push_back(job);
  return values;
}

}  // namespace

void JobTable::Count(const Job& job, int sign) {
  const auto step = static_cast<size_t>(sign);
  const JobState state = job.counted_as;
  for (JobCounts* counts : {&counts_, &parts_[job.result.tenant].counts}) {
    if (state == JobState::kQueued) counts->queued += step;
    if (state == JobState::kRunning || state == JobState::kStopping) counts->running += step;
    if (state == JobState::kQuarantined) counts->quarantined += step;
    counts->request_bytes += step * job.request_bytes;
  }
}

void JobTable::Add(const std::shared_ptr<Job>& job) {
  CHECK(jobs_.emplace(job->result.id, job).second);
  Part& part = parts_[job->result.tenant];
  part.jobs.emplace(job->result.id, job);
  if (!job->idempotency_key.empty()) part.by_key.emplace(job->idempotency_key, job);
  job->counted_as = job->result.state;
  Count(*job, 1);
}

void JobTable::Remove(Job& job) {
  Count(job, -1);
  Part& part = parts_[job.result.tenant];
  part.by_key.erase(job.idempotency_key);
  part.jobs.erase(job.result.id);
  if (part.jobs.empty()) parts_.erase(job.result.tenant);
  jobs_.erase(job.result.id);
}

void JobTable::Recount(Job& job) {
  if (job.counted_as == job.result.state || !jobs_.contains(job.result.id)) return;
  Count(job, -1);
  job.counted_as = job.result.state;
  Count(job, 1);
}

std::shared_ptr<Job> JobTable::Find(const JobId& id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : found->second;
}

std::shared_ptr<Job> JobTable::FindByKey(const TenantId& tenant, const std::string& key) const {
  const auto part = parts_.find(tenant);
  if (part == parts_.end()) return nullptr;
  const auto found = part->second.by_key.find(key);
  return found == part->second.by_key.end() ? nullptr : found->second;
}

JobTable::Jobs JobTable::All() const { return ValuesOf(jobs_); }

JobTable::Jobs JobTable::Of(const TenantId& tenant) const {
  const auto part = parts_.find(tenant);
  return part == parts_.end() ? Jobs() : ValuesOf(part->second.jobs);
}

JobCounts JobTable::CountsOf(const TenantId& tenant) const {
  const auto part = parts_.find(tenant);
  return part == parts_.end() ? JobCounts() : part->second.counts;
}

}  // namespace bulkhead
