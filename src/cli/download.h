#pragma once

#include "cli/client.h"
#include "cli/output_files.h"

namespace bulkhead::cli {

// Copies every artifact of the job's `result` into `folder`. One that fails does not stop the
// others; the error names the first, and says how to fetch them again.
Result<> DownloadArtifacts(Client& client, const json::value& result, const OutputFolder& folder);

// Fetches the patch that the job's `result` names, and warns of what it leaves out.
Result<> DownloadPatch(Client& client, const json::value& result, const Sink& sink);

}  // namespace bulkhead::cli
