// libarchive's handles, and its and zlib's complaints as sentences for people.
#pragma once

#include <archive.h>

#include <memory>
#include <string_view>

#include "base/result.h"

namespace bulkhead::helper {

using ArchiveHandle = std::unique_ptr<archive, decltype(&archive_read_free)>;

// A reader that knows no format and no filter yet.
ArchiveHandle NewArchiveHandle();
// Has it read `descriptor` from the start.
Result<> OpenArchive(const ArchiveHandle& handle, int descriptor);

// The last error or warning, or "".
std::string_view Complaint(const ArchiveHandle& handle);

// These are all kInvalid.
Failure Explain(std::string_view complaint);
Failure Truncated();
Failure Encrypted();
Failure NotAnArchive();

}  // namespace bulkhead::helper
