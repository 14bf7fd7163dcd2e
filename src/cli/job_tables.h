// Jobs as people read them.
#pragma once

#include "cli/console.h"

namespace bulkhead::cli {

// Of {"jobs": [...]}.
Table JobsTable(const json::value& list);

// Of one result.
Table DetailsTable(const json::value& result);
Table OutcomeTable(const json::value& result);
Table ArtifactsTable(const json::value& result);

}  // namespace bulkhead::cli
