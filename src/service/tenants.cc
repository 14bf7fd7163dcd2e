#include "service/tenants.h"

#include "base/escape.h"

namespace bulkhead {

Roster RosterOf(const Config& config) {
  Roster roster;
  roster[kLocalTenant] = {std::make_shared<TenantPolicy>(DefaultPolicy(kLocalTenant)), true};
  for (const auto& [name, policy] : config.tenants)
    roster[name] = {std::make_shared<TenantPolicy>(policy), true};
  return roster;
}

Result<Roster> ReadRoster(const Config& config, const Records& records) {
  Roster roster = RosterOf(config);
  ASSIGN_OR_RETURN(const std::vector<TenantRecord> stored, records.ListTenants());
  for (const TenantRecord& record : stored) {
    const Result<json::value> keys = ParseJson(record.policy);
    Result<TenantPolicy> policy = keys ? ParsePolicy(record.name, *keys) : Failure(keys.error());
    if (!policy) return Within("the stored tenant " + Quoted(record.name.text), policy.error());
    roster.try_emplace(record.name, std::make_shared<TenantPolicy>(std::move(*policy)));
  }
  return roster;
}

Result<Policy> Tenants::PolicyOf(const TenantId& tenant) const {
  const auto found = roster_.find(tenant);
  if (found != roster_.end()) return found->second.policy;
  return Fail(Code::kForbidden, "there is no tenant {}", Quoted(tenant.text));
}

Result<uint64_t> Tenants::StoredBytes(const TenantId& tenant) const {
  ASSIGN_OR_RETURN(const uint64_t recorded, store_.reader().StoredBytes(tenant));
  const auto claimed = claimed_.find(tenant);
  return recorded + (claimed != claimed_.end() ? claimed->second : 0);
}

Result<> Tenants::CheckStorage(const TenantId& tenant, uint64_t wanted) const {
  ASSIGN_OR_RETURN(const Policy policy, PolicyOf(tenant));
  if (!policy->max_stored) return {};
  ASSIGN_OR_RETURN(const uint64_t stored, StoredBytes(tenant));
  if (stored + wanted <= *policy->max_stored) return {};
  return Fail(Code::kNoSpace,
              "the tenant has stored {} of its max_stored of {}{}; erase jobs or inputs, or delete "
              "sessions or snapshots",
              FormatSize(stored), FormatSize(*policy->max_stored),
              wanted > 1 ? fmt::format(", and this is {} more", FormatSize(wanted)) : "");
}

Result<Tenants::Claim> Tenants::ClaimStorage(const TenantId& tenant, uint64_t bytes) {
  RETURN_IF_ERROR(CheckStorage(tenant, bytes));
  return CountStorage(tenant, bytes);
}

Tenants::Claim Tenants::CountStorage(const TenantId& tenant, uint64_t bytes) {
  uint64_t& claimed = claimed_[tenant];
  claimed += bytes;
  return Claim(&claimed, [bytes](uint64_t* total) { *total -= bytes; });
}

Result<Tenants::Claim> Tenants::ClaimConnection(const TenantId& tenant) {
  constexpr uint64_t kMostOfTenant = 1024;
  constexpr uint64_t kMost = 4096;
  uint64_t& own = connections_[tenant];
  if (own >= kMostOfTenant && tenant != kLocalTenant) {
    return Fail(Code::kBusy, "the tenant's jobs have {} open together", kMostOfTenant);
  }
  if (all_connections_ >= kMost) return Fail(Code::kBusy, "the gateway is full");
  ++own;
  ++all_connections_;
  return Claim(&own, [this](uint64_t* count) {
    --*count;
    --all_connections_;
  });
}

Result<Tenants::Claim> Tenants::ClaimBuffer(const TenantId& tenant, uint64_t bytes) {
  constexpr uint64_t kMost = 128 * kMiB;
  uint64_t& own = buffered_[tenant];
  if (own + bytes > kMost)
    return Fail(Code::kBusy, "the tenant's waiting requests hold {} of input and listings",
                FormatSize(kMost));
  own += bytes;
  return Claim(&own, [bytes](uint64_t* total) { *total -= bytes; });
}

}  // namespace bulkhead
