// Inputs in staging: folders that hold "scratch", all of it owned by wire::kInputOwner. These
// block.
#pragma once

#include <atomic>
#include <map>
#include <span>
#include <string>

#include "store/storage.h"

namespace bulkhead {

// Gives the empty "scratch".
Result<Dir> MakeScratch(const OwnedFolder& empty);

// A stored input's "scratch". It is not open if `input` is empty.
Result<Dir> OpenInputFiles(const Dir& state, const std::string& input);

// Fills the folder with hard links to what `globs` select of a stored input, or to all of it if
// there are none. `input` may be empty.
Result<> LinkInput(const Dir& state, const std::string& input, std::span<const std::string> globs,
                   const OwnedFolder& empty, const std::atomic<bool>& cancelled);

// Each takes the place of a file or link with its path, whose content stays as it was elsewhere.
Result<> AddFiles(const OwnedFolder& input, const std::map<std::string, std::string>& files);

}  // namespace bulkhead
