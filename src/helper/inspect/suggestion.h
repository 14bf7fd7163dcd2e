#pragma once

#include <span>
#include <string>
#include <vector>

#include "helper/inspect/manifests.h"

namespace bulkhead::inspect {

// The words that follow `bulkhead run --input PATH` to install and start the project.
std::vector<std::string> SuggestArguments(const Project& project,
                                          std::span<const Manifest> manifests);

}  // namespace bulkhead::inspect
