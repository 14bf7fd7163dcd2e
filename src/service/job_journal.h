// Jobs to and from their records in the store.
#pragma once

#include <memory>

#include "service/job.h"

namespace bulkhead {

// Queues a write of where an unfinished job stands. The first one creates its record.
void SaveProgress(Store& store, const std::shared_ptr<Job>& job);

// Stores the job's final result and its artifacts. Gives the result as JSON, once it is durable.
Task<Result<std::string>> SaveResult(Store& store, Job& job, const JobResult& result);

// A result as lists give it.
std::string Summarise(json::object result);

// The name of a job's patch among its blobs.
constexpr const char* kPatchBlob = "patch";

// What they count for against max_stored.
uint64_t StoredBytesOf(const std::vector<Artifact>& artifacts);
uint64_t StoredBytesOf(const std::optional<PatchResult>& patch);

// An unfinished job as SaveProgress left it, without its image, input, log or record.
Result<std::shared_ptr<Job>> RestoreJob(const JobRecord& record);

// Fills in what the result repeats of the request.
std::shared_ptr<Job> MakeJob(const TenantId& tenant, const JobId& id, JobSpec spec);

}  // namespace bulkhead
