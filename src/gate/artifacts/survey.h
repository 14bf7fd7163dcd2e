// Decides what a stopped sandbox's output would publish, without reading any file's content.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/dir.h"
#include "model/job_result.h"

namespace bulkhead {

// An entry past one of these is rejected; a folder is rejected as one entry and not entered.
constexpr size_t kMaxArtifactDepth = 64;
constexpr size_t kMaxArtifactPathBytes = 1024;

// The folders are borrowed, and no process of the sandbox may be alive.
struct ImportRequest {
  const Dir* output = nullptr;
  const Dir* scratch = nullptr;  // Searched only if there are globs.
  // For GlobSelects, and may start with "/scratch/". A file keeps its path below /scratch.
  std::vector<std::string> collect;
  uint64_t max_output = 0;  // Apparent sizes, each hard link counted.
  uint64_t max_files = 0;   // Rejected entries count too.
};

struct OutputSurvey {
  struct File {
    const Dir* root;
    uint64_t size;
  };
  std::map<std::string, File> files;    // By path below their root.
  std::vector<RejectedEntry> rejected;  // Sorted by path.
};

// The most entries that /output may have, folders included.
constexpr uint64_t MaxOutputEntries(uint64_t max_files) { return 2 * max_files + 10'000; }

// A glob of --collect as GlobSelects takes it, for paths below /scratch.
std::string BelowScratch(const std::string& glob);

// The reasons for rejection are symlink, fifo, socket, device, too_deep, name_too_long,
// invalid_name (not UTF-8, so the path is reported escaped) and duplicate (a collected file that
// cannot stand beside the files of /output).
//
// Stops with kTooLarge as soon as it passes max_output, max_files, or one of these:
// - MaxOutputEntries;
// - 2,000,000 entries in /scratch, selected or not;
// - 200 bytes of path for each of max_files, or 1 MiB if that is more.
Result<OutputSurvey> SurveyOutput(const ImportRequest& request, const std::atomic<bool>& cancelled);

}  // namespace bulkhead
