// Submitting a job and staying with it: its logs, its standard input and its cancellation.
#pragma once

#include <optional>

#include "cli/client.h"
#include "model/job_spec.h"

namespace bulkhead::cli {

struct JobEnd {
  json::value result;
  // Why the logs could not be written. The job was cancelled for it.
  std::optional<Error> log_failure;
};

// Returns once the job is finished or quarantined. Needs CatchInterrupts. It may leave threads
// behind, so the program must end with _exit.
Result<JobEnd> RunAttached(Client& client, const JobSpec& spec, std::string_view request);

}  // namespace bulkhead::cli
