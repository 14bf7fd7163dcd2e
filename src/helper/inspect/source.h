// A project's entries in the order in which they are stored. Nothing is unpacked.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "base/fd.h"
#include "helper/entry.h"
#include "wire/helper_protocol.h"

namespace bulkhead::inspect {

using helper::Entry;
using helper::EntryType;

// Gives a file's next piece, which is valid until the next call and empty only at the end.
using Content = std::function<Result<std::string_view>()>;

// `bytes` must outlive it.
Content ContentOf(std::string_view bytes);

// Gives false to end the walk.
using Visitor = std::function<Result<bool>(const Entry&, const Content&)>;

// Every walk gives the same entries in the same order.
using Source = std::function<Result<>(const Visitor&)>;

// `file` is an archive or a folder, and must outlive the source. An archive is held to `limits`,
// and a walk to its end has checked all its checksums.
Result<Source> OpenSource(const Fd& file, const wire::UnpackLimits& limits);

}  // namespace bulkhead::inspect
