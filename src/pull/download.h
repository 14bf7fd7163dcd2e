#pragma once

#include "base/fd.h"
#include "pull/registry.h"

namespace bulkhead::pull {

// Fetches this machine's image into `file`, and speaks wire/pull_protocol.h on `control` up to, but
// without, PullEnded.
Result<> Download(const Registry::Access& access, Network& network, const Fd& control,
                  const Fd& file);

}  // namespace bulkhead::pull
