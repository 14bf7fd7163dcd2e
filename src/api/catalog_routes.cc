// Inputs, images and tokens.
#include "api/call.h"

namespace bulkhead::api {
namespace {

constexpr size_t kMaxTokenRequestBytes = 4 * kKiB;

Task<Result<>> AddInput(const Call& call) {
  CO_ASSIGN_OR_RETURN(const std::string digest,
                      co_await call.service.inputs().Add(call.tenant, call.Body()));
  json::object answer;
  answer["input"] = digest;
  co_return co_await call.Reply(answer);
}

Task<Result<>> EraseInput(const Call& call) {
  CO_RETURN_IF_ERROR(co_await call.service.inputs().Erase(call.tenant, call.operands.at(0)));
  co_return co_await call.Reply({});
}

json::object Describe(const ImageRecord& image) {
  return {{"name", image.name}, {"digest", image.digest}, {"size", image.size}};
}

json::object Describe(const TokenRecord& token) {
  return {{"id", token.id}, {"tenant", token.tenant.text}};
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

Result<TenantId> ParseTokenRequest(std::string_view body) {
  ASSIGN_OR_RETURN(const json::value request, ParseJson(body));
  const json::object* fields = request.if_object();
  if (fields != nullptr) RETURN_IF_ERROR(RefuseUnknownFields(*fields, "", {"tenant"}));
  const json::value* tenant = fields != nullptr ? fields->if_contains("tenant") : nullptr;
  if (tenant == nullptr || !tenant->is_string()) {
    return Fail(Code::kInvalid, R"(the body must be {{"tenant": NAME}})");
  }
  return TenantId{std::string(tenant->get_string())};
}

Task<Result<>> CreateToken(const Call& call) {
  CO_ASSIGN_OR_RETURN(const std::string body,
                      co_await call.exchange.ReadBody(kMaxTokenRequestBytes));
  CO_ASSIGN_OR_RETURN(const TenantId tenant, ParseTokenRequest(body));
  CO_ASSIGN_OR_RETURN(const Tokens::Issued issued, co_await call.service.tokens().Create(tenant));
  json::object answer = Describe(TokenRecord{.id = issued.id, .tenant = tenant});
  answer["token"] = issued.token;
  co_return co_await call.Reply(answer);
}

Task<Result<>> ListTokens(const Call& call) {
  CO_ASSIGN_OR_RETURN(const std::vector<TokenRecord> tokens, call.service.tokens().List());
  co_return co_await call.Reply(Listed("tokens", tokens));
}

Task<Result<>> RevokeToken(const Call& call) {
  CO_RETURN_IF_ERROR(co_await call.service.tokens().Revoke(call.operands.at(0)));
  co_return co_await call.Reply({});
}

constexpr Route kRoutes[] = {
    {"POST", "/v1/inputs", Access::kTenant, "", AddInput},
    {"DELETE", "/v1/inputs/*", Access::kTenant, "", EraseInput},
    {"GET", "/v1/images", Access::kTenant, "", ListImages},
    {"POST", "/v1/images", Access::kOperator, "name", ImportImage},
    {"POST", "/v1/tokens", Access::kOperator, "", CreateToken},
    {"GET", "/v1/tokens", Access::kOperator, "", ListTokens},
    {"DELETE", "/v1/tokens/*", Access::kOperator, "", RevokeToken},
};

}  // namespace

std::span<const Route> CatalogRoutes() { return kRoutes; }

}  // namespace bulkhead::api
