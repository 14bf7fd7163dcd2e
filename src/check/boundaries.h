#pragma once

#include <string>
#include <vector>

#include "model/json.h"

namespace bulkhead::check {

// What a job's record puts between its workload and the host kernel, from the workload outwards.
std::vector<std::string> Boundaries(const json::value& record);

}  // namespace bulkhead::check
