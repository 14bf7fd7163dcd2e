// Bearer tokens for TCP clients. Only their hashes are stored.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace bulkhead {

// Whom the state folder's socket speaks for.
inline const TenantId kLocalTenant{"local"};

class Tokens {
 public:
  struct Issued {
    std::string id;
    std::string token;
  };

  explicit Tokens(Store& store) : store_(store) {}

  Task<Result<Issued>> Create(TenantId tenant);
  Task<Result<>> Revoke(std::string id);
  Result<std::vector<TokenRecord>> List() const { return store_.reader().ListTokens(); }
  Result<TenantId> Authenticate(std::string_view token) const;

 private:
  Store& store_;
};

}  // namespace bulkhead
