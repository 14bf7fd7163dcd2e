#pragma once

#include "runtime/runtimes.h"
#include "service/job.h"

namespace bulkhead {

// What enforces the job, as its result's `record` gives it.
json::object RecordOf(const Job& job, const Runtimes& runtimes, const Site& site);

}  // namespace bulkhead
