#pragma once

#include "cli/options.h"

namespace bulkhead::check {

extern const cli::Command kDoctorCommand;

}  // namespace bulkhead::check
