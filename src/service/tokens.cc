#include "service/tokens.h"

#include <openssl/crypto.h>

#include "base/escape.h"
#include "store/digest.h"

namespace bulkhead {
namespace {

constexpr size_t kLookupDigits = 12;
// An eighth of a listener's connections.
constexpr size_t kMaxOpenRequests = 512;
// Once three quarters are taken, the rest are for tenants that have few.
constexpr size_t kCrowd = 3072;
constexpr size_t kMaxOpenRequestsInCrowd = 4;

}  // namespace

Task<Result<Tokens::Issued>> Tokens::Create(TenantId tenant, bool is_operator) {
  if (!tenants_.PolicyOf(tenant)) {
    co_return Fail(Code::kNotFound, "there is no tenant {}", Quoted(tenant.text));
  }
  if (is_operator && tenant != kLocalTenant) {
    co_return Fail(Code::kInvalid, "an operator's token belongs to the tenant `local`");
  }
  // The shape that E2B clients insist on.
  const std::string token = "e2b_" + Hex(RandomBytes(20));
  const TokenRecord record{RandomName(), std::move(tenant), Sha256Hex(token), is_operator};
  CO_RETURN_IF_ERROR(
      co_await store_.Write([&](Records& records) { return records.InsertToken(record); }));
  co_return Issued{record, token};
}

Task<Result<TokenRecord>> Tokens::Revoke(std::string id) {
  CO_ASSIGN_OR_RETURN(const std::optional<TokenRecord> record, store_.reader().GetToken(id));
  if (!record) co_return Fail(Code::kNotFound, "there is no token {}", Quoted(id));
  CO_RETURN_IF_ERROR(
      co_await store_.Write([&](Records& records) { return records.DeleteToken(id); }));
  co_return *record;
}

// The index sees only the start of the hash. The whole is compared in constant time.
Result<TokenRecord> Tokens::Authenticate(std::string_view token) const {
  const std::string hash = Sha256Hex(token);
  ASSIGN_OR_RETURN(const std::vector<TokenRecord> records,
                   store_.reader().FindTokensByHashPrefix(hash.substr(0, kLookupDigits)));
  for (const TokenRecord& record : records) {
    const bool matches = record.hash.size() == hash.size() &&
                         CRYPTO_memcmp(record.hash.data(), hash.data(), hash.size()) == 0;
    if (matches && tenants_.PolicyOf(record.tenant)) return record;
  }
  return Fail(Code::kUnauthenticated, "the token is unknown or has been revoked");
}

Result<Tokens::Visit> Tokens::Enter(const TokenRecord& token, const void* request,
                                    std::function<void()> cut) {
  std::list<OpenRequest>& open = open_[token.tenant];
  const size_t most = open_count_ < kCrowd ? kMaxOpenRequests : kMaxOpenRequestsInCrowd;
  if (open.size() >= most && token.tenant != kLocalTenant) {
    return Fail(Code::kBusy, "the tenant has {} requests open already", open.size());
  }
  open.push_front({token.id, request, std::move(cut)});
  ++open_count_;
  return Visit(&open, [this, place = open.begin()](std::list<OpenRequest>* list) {
    list->erase(place);
    --open_count_;
  });
}

void Tokens::CutAll(const TenantId& tenant, std::string_view token_id, const void* spared) {
  for (const OpenRequest& request : open_[tenant]) {
    if (request.identity != spared && (token_id.empty() || request.token_id == token_id))
      request.cut();
  }
}

}  // namespace bulkhead
