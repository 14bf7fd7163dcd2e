#pragma once

#include "cli/options.h"

namespace bulkhead::check {

extern const cli::Command kBenchCommand;

}  // namespace bulkhead::check
