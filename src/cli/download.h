#pragma once

#include "cli/client.h"
#include "cli/output_files.h"

namespace bulkhead::cli {

// Copies every artifact of the job's `result` into `folder`. One that fails does not stop the
// others; the error names the first, and says how to fetch them again.
Result<> DownloadArtifacts(Client& client, const json::value& result, const OutputFolder& folder);

}  // namespace bulkhead::cli
