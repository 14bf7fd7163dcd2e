// Who the tenants are, what they may do, and how much they have stored.
#pragma once

#include <map>
#include <memory>

#include "config/config.h"
#include "store/store.h"

namespace bulkhead {

using Policy = std::shared_ptr<const TenantPolicy>;

struct TenantEntry {
  Policy policy;
  bool in_file = false;  // Or `local`. Otherwise it was made through the API.
};
using Roster = std::map<TenantId, TenantEntry>;

// `local` and those in the file.
Roster RosterOf(const Config& config);
// Those, and the stored ones whose names are still free.
Result<Roster> ReadRoster(const Config& config, const Records& records);

class Tenants {
 public:
  // Bytes that count as stored until it is destroyed, while their record is on its way.
  using Claim = std::shared_ptr<const void>;

  explicit Tenants(const Store& store) : store_(store) {}

  // Only TenantAdmin changes it.
  Roster& roster() { return roster_; }
  // kForbidden if there is no such tenant, as for one that has been removed.
  Result<Policy> PolicyOf(const TenantId& tenant) const;

  // kNoSpace if the tenant is at its max_stored, or `wanted` more bytes would take it past.
  Result<> CheckStorage(const TenantId& tenant, uint64_t wanted = 1) const;
  Result<Claim> ClaimStorage(const TenantId& tenant, uint64_t bytes);

 private:
  const Store& store_;
  Roster roster_;
  std::map<TenantId, uint64_t> claimed_;
};

// What a file or a folder counts for beside its content, so that empty ones are bounded too.
constexpr uint64_t kStoredBytesPerEntry = 512;

}  // namespace bulkhead
