#include "helper/inspect/answer.h"

namespace bulkhead::inspect {

Result<json::object> Answer(Source source, const wire::InspectRequest& request) {
  ASSIGN_OR_RETURN(const Project project, Project::Index(std::move(source), request.limits));
  return std::visit([&](const auto& ask) { return Answer(project, ask, request.question.limit); },
                    request.question.subject);
}

}  // namespace bulkhead::inspect
