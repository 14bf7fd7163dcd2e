// Takes a stopped sandbox's output into content-addressed files. Blocks: keep it off the loop.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "base/dir.h"
#include "gate/artifacts/survey.h"
#include "model/job_result.h"

namespace bulkhead {

struct ImportedOutput {
  // Both are sorted by path. Paths may hold control characters: escape them where they are shown.
  std::vector<Artifact> artifacts;
  std::vector<RejectedEntry> rejected;
};

// Surveys the output, then copies each file to `<sha256>` (mode 0600, sparse, each content once) in
// the empty folder that `make_destination` returns, and syncs that folder.
//
// kTooLarge means that the output is past a limit of SurveyOutput. Then, and when there is no file
// to publish, `make_destination` is not called. After any other failure the caller removes the
// folder.
Result<ImportedOutput> ImportOutput(const ImportRequest& request,
                                    const std::function<Result<Dir>()>& make_destination,
                                    const std::atomic<bool>& cancelled);

}  // namespace bulkhead
