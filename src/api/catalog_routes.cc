// Inputs and images.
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

json::object Describe(const ImageRecord& image) {
  return {{"name", image.name}, {"digest", image.digest}, {"size", image.size}};
}

template <typename Record>
json::object Listed(std::string_view name, const std::vector<Record>& records) {
  json::object answer;
  json::array& items = answer[name].emplace_array();
  for (const Record& record : records) items.emplace_back(Describe(record));
  return answer;
}

Task<Result<>> ListImages(const Call& call) {
  CO_ASSIGN_OR_RETURN(const std::vector<ImageRecord> images, call.service.images().List());
  co_return co_await call.Reply(Listed("images", images));
}

Task<Result<>> ImportImage(const Call& call) {
  const std::optional<std::string_view> name = call.Parameter("name");
  if (!name) co_return Fail(Code::kInvalid, "name the image with name=NAME");
  CO_ASSIGN_OR_RETURN(const ImageRecord image,
                      co_await call.service.images().Import(std::string(*name), call.Body()));
  co_return co_await call.Reply(Describe(image));
}

constexpr Route kRoutes[] = {
    {"POST", "/v1/inputs", Access::kTenant, "", AddInput},
    {"DELETE", "/v1/inputs/*", Access::kTenant, "", EraseInput},
    {"GET", "/v1/images", Access::kTenant, "", ListImages},
    {"POST", "/v1/images", Access::kOperator, "name", ImportImage},
};

}  // namespace

std::span<const Route> CatalogRoutes() { return kRoutes; }

}  // namespace bulkhead::api
