// Bearer tokens for TCP clients, and the requests that are open under them. Only hashes are stored.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "service/tenants.h"

namespace bulkhead {

class Tokens {
 public:
  struct Issued {
    TokenRecord record;
    std::string token;
  };
  // A request counts as open until this is destroyed.
  using Visit = std::shared_ptr<const void>;

  Tokens(Store& store, const Tenants& tenants) : store_(store), tenants_(tenants) {}

  // An operator's token is one of `local` that may also do what the socket may.
  Task<Result<Issued>> Create(TenantId tenant, bool is_operator);
  // The caller goes on to CutAll.
  Task<Result<TokenRecord>> Revoke(std::string id);
  Result<std::vector<TokenRecord>> List() const { return store_.reader().ListTokens(); }
  // The token of a tenant that has been removed counts as revoked.
  Result<TokenRecord> Authenticate(std::string_view token) const;

  // kBusy if the tenant has too many open. `cut` ends the request's connection.
  Result<Visit> Enter(const TokenRecord& token, const void* request, std::function<void()> cut);
  // The tenant's open requests, or those under one token, but for the `spared` one.
  void CutAll(const TenantId& tenant, std::string_view token_id = "", const void* spared = nullptr);

 private:
  struct OpenRequest {
    std::string token_id;
    const void* identity;
    std::function<void()> cut;
  };

  Store& store_;
  const Tenants& tenants_;
  std::map<TenantId, std::list<OpenRequest>> open_;
  size_t open_count_ = 0;
};

}  // namespace bulkhead
