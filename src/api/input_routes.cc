// Storing and erasing inputs.
#include "api/call.h"

namespace bulkhead::api {
namespace {

Task<Result<>> AddInput(const Call& call) {
  CO_RETURN_IF_ERROR(call.service.runner().CheckOpen());
  CO_ASSIGN_OR_RETURN(const std::string digest,
                      co_await call.service.inputs().Add(call.tenant, call.Body()));
  json::object answer;
  answer["input"] = digest;
  co_return co_await call.Reply(answer);
}

Task<Result<>> EraseInput(const Call& call) {
  CO_RETURN_IF_ERROR(co_await call.service.inputs().Erase(call.tenant, call.operands.at(0)));
  call.Note(AuditEvent::kErased, call.tenant, "input " + call.operands.at(0));
  co_return co_await call.Reply({});
}

constexpr Route kRoutes[] = {
    {"POST", "/v1/inputs", Access::kTenant, "", AddInput},
    {"DELETE", "/v1/inputs/*", Access::kTenant, "", EraseInput},
};

}  // namespace

std::span<const Route> InputRoutes() { return kRoutes; }

}  // namespace bulkhead::api
