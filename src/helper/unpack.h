// Turns an untrusted archive into a tree of files.
#pragma once

#include "base/dir.h"
#include "wire/helper_protocol.h"

namespace bulkhead::helper {

// Unpacks a zip or a tar (plain, gzip, zstd, xz or bzip2) into the empty folder `target`, and
// changes nothing outside it. PrepareToReadArchives must have run.
//
// A project gets modes 0644 and 0755, `target` included, and no Finder data. A root keeps its
// owners and modes, which takes CAP_CHOWN, CAP_FOWNER, CAP_FSETID and CAP_DAC_OVERRIDE.
//
// The archive's faults are kInvalid or kTooLarge. A failure leaves part of the tree behind.
Result<> Unpack(const Fd& archive_file, const Dir& target, const wire::UnpackRequest& request);

}  // namespace bulkhead::helper
