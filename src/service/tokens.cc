#include "service/tokens.h"

#include "base/escape.h"
#include "store/digest.h"

namespace bulkhead {

Task<Result<Tokens::Issued>> Tokens::Create(TenantId tenant) {
  if (tenant != kLocalTenant) {
    co_return Fail(Code::kNotFound, "there is no tenant {}", Quoted(tenant.text));
  }
  // The shape that E2B clients insist on.
  const Issued issued{RandomName(), "e2b_" + Hex(RandomBytes(20))};
  CO_RETURN_IF_ERROR(co_await store_.Write([&](Records& records) {
    return records.InsertToken({issued.id, tenant, Sha256Hex(issued.token)});
  }));
  co_return issued;
}

Task<Result<>> Tokens::Revoke(std::string id) {
  CO_ASSIGN_OR_RETURN(const std::optional<TokenRecord> record, store_.reader().GetToken(id));
  if (!record) co_return Fail(Code::kNotFound, "there is no token {}", Quoted(id));
  co_return co_await store_.Write([&](Records& records) { return records.DeleteToken(id); });
}

// What is compared is a hash, so the time that it takes tells nothing about any token.
Result<TenantId> Tokens::Authenticate(std::string_view token) const {
  ASSIGN_OR_RETURN(const std::optional<TokenRecord> record,
                   store_.reader().FindTokenByHash(Sha256Hex(token)));
  if (!record) return Fail(Code::kUnauthenticated, "the token is unknown or has been revoked");
  return record->tenant;
}

}  // namespace bulkhead
