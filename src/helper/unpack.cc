#include "helper/unpack.h"

#include "base/escape.h"
#include "helper/archive_reader.h"
#include "helper/budget.h"
#include "helper/tree_writer.h"

namespace bulkhead::helper {
namespace {

Result<> UnpackEntries(const Fd& archive_file, const Dir& target,
                       const wire::UnpackRequest& request) {
  ASSIGN_OR_RETURN(const struct stat info, Stat(archive_file));
  Budget budget(request.limits, static_cast<uint64_t>(info.st_size));
  ArchiveReader reader;
  RETURN_IF_ERROR(reader.Open(archive_file, budget));
  TreeWriter writer(target, request.kind, budget);
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Entry> entry, reader.NextEntry());
    if (!entry) break;
    if (const Result<> added = writer.Add(*entry, reader); !added) {
      return Within("cannot unpack " + Quoted(entry->name), added.error());
    }
  }
  return writer.Finish();
}

// What no filesystem would take is the archive's fault and not the host's.
bool BlamesArchive(int number) {
  return number == ENAMETOOLONG || number == EMLINK || number == EFBIG;
}

}  // namespace

Result<> Unpack(const Fd& archive_file, const Dir& target, const wire::UnpackRequest& request) {
  Result<> result = UnpackEntries(archive_file, target, request);
  if (!result && BlamesArchive(result.error().system_error)) result.error().code = Code::kInvalid;
  return result;
}

}  // namespace bulkhead::helper
