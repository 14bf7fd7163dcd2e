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
  // Counts until it is destroyed: a connection, or stored bytes whose record is on its way.
  using Claim = std::shared_ptr<const void>;

  explicit Tenants(const Store& store) : store_(store) {}

  // Only TenantAdmin changes it.
  Roster& roster() { return roster_; }
  // kForbidden if there is no such tenant, as for one that has been removed.
  Result<Policy> PolicyOf(const TenantId& tenant) const;

  // With its snapshots and its sessions that have no sandbox.
  Result<uint64_t> StoredBytes(const TenantId& tenant) const;

  // kNoSpace if the tenant is at its max_stored, or `wanted` more bytes would take it past.
  Result<> CheckStorage(const TenantId& tenant, uint64_t wanted = 1) const;
  Result<Claim> ClaimStorage(const TenantId& tenant, uint64_t bytes);
  // For bytes that are there already, whatever the limit.
  Claim CountStorage(const TenantId& tenant, uint64_t bytes);
  // For one through the gateway, which costs the daemon memory and descriptors that no job has
  // reserved. kBusy if the tenant, or all of them, have too many.
  Result<Claim> ClaimConnection(const TenantId& tenant);
  // For memory that a request holds while it waits on a sandbox or a client. kBusy past a bound.
  Result<Claim> ClaimBuffer(const TenantId& tenant, uint64_t bytes);

 private:
  const Store& store_;
  Roster roster_;
  std::map<TenantId, uint64_t> claimed_;
  std::map<TenantId, uint64_t> connections_;
  std::map<TenantId, uint64_t> buffered_;
  uint64_t all_connections_ = 0;
};

// What a file or a folder counts for beside its content, so that empty ones are bounded too.
constexpr uint64_t kStoredBytesPerEntry = 512;

}  // namespace bulkhead
