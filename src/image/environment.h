// The variables that a workload starts with. The image's and the job's own apply over them.
#pragma once

#include "image/account.h"
#include "model/job_spec.h"

namespace bulkhead {

// PATH, HOME and the like, and what lets a bare `pip install` work and put scripts on PATH.
Variables DefaultVariables(const Account& account);

// To add when a step has no network: pip then builds with the image's own setuptools.
Variables OfflineVariables();

}  // namespace bulkhead
