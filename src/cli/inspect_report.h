// The answers of `bulkhead inspect`, for people. All that they print is escaped.
#pragma once

#include "base/result.h"
#include "model/json.h"

namespace bulkhead::cli {

Result<> PrintOverview(const json::value& answer);
Result<> PrintLines(const json::value& answer);
Result<> PrintMatches(const json::value& answer);
Result<> PrintTable(const json::value& answer);

}  // namespace bulkhead::cli
