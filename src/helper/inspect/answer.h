// The inspector's answers, whose fields docs/inspect.md describes.
#pragma once

#include "helper/inspect/project.h"
#include "model/json.h"
#include "wire/inspector_protocol.h"

namespace bulkhead::inspect {

// PrepareToReadText must have run, and for an archive helper::PrepareToReadArchives.
Result<json::object> Answer(Source source, const wire::InspectRequest& request);

// overview.cc
Result<json::object> Answer(const Project& project, const wire::AskOverview& ask, uint64_t limit);
// excerpts.cc
Result<json::object> Answer(const Project& project, const wire::AskRead& ask, uint64_t limit);
Result<json::object> Answer(const Project& project, const wire::AskGrep& ask, uint64_t limit);
// table.cc
Result<json::object> Answer(const Project& project, const wire::AskTable& ask, uint64_t limit);

}  // namespace bulkhead::inspect
