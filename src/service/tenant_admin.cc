#include "service/tenant_admin.h"

#include "base/escape.h"
#include "base/one_id.h"
#include "base/rollback.h"
#include "service/capacity.h"
#include "service/job_policy.h"
#include "store/layout.h"

namespace bulkhead {
namespace {

constexpr size_t kMaxTenants = 100'000;

Result<> CheckRoster(const Roster& roster, const Capacity& capacity) {
  if (HasOneId() && roster.size() > 1) {
    return Fail(Code::kForbidden, "serving tenants needs root; without it there is only `local`");
  }
  return CheckReservations(roster, capacity);
}

}  // namespace

Task<Result<>> TenantAdmin::Configure(Config config) {
  const Semaphore::Permit permit = co_await changing_.Acquire();
  CO_RETURN_IF_ERROR(ValidateNetworks(config));
  CO_ASSIGN_OR_RETURN(const Capacity capacity, CapacityOf(config));
  CO_ASSIGN_OR_RETURN(Roster roster, co_await site_.store.Read([&](const Records& records) {
    return ReadRoster(config, records);
  }));
  for (const TenantId& name : leaving_) roster.erase(name);
  CO_RETURN_IF_ERROR(CheckRoster(roster, capacity));

  std::vector<TenantId> all;
  all.reserve(roster.size());
  for (const auto& [name, entry] : roster) all.push_back(name);
  for (const auto& [name, entry] : site_.tenants.roster()) {
    if (roster.contains(name)) continue;
    all.push_back(name);
    tokens_.CutAll(name);
  }
  config_ = std::move(config);
  site_.tenants.roster() = std::move(roster);
  site_.storage.set_min_free_bytes(config_.min_free_disk);
  runner_.Reconfigure(capacity, all);
  janitor_.NoteNewSettings();
  co_return Result<>();
}

Result<> TenantAdmin::CheckManaged(const TenantId& name) const {
  RETURN_IF_ERROR(ValidateTenantName(name.text));
  if (name == kLocalTenant || config_.tenants.contains(name)) {
    return Fail(Code::kConflict,
                "the tenant {} is set in the configuration file; edit that and reload", name.text);
  }
  if (leaving_.contains(name))
    return Fail(Code::kConflict, "the tenant {} is being deleted", name.text);
  return {};
}

Task<Result<>> TenantAdmin::Put(TenantId name, TenantPolicy policy) {
  const Semaphore::Permit permit = co_await changing_.Acquire();
  CO_RETURN_IF_ERROR(CheckManaged(name));
  CO_RETURN_IF_ERROR(ValidateNetwork(policy, config_.egress));
  Roster& roster = site_.tenants.roster();
  if (roster.size() >= kMaxTenants && !roster.contains(name)) {
    co_return Fail(Code::kTooLarge, "there are {} tenants already", kMaxTenants);
  }
  const Capacity capacity = runner_.scheduler().capacity();
  const TenantEntry entry{std::make_shared<TenantPolicy>(std::move(policy))};
  // Only reservations concern the other tenants, and copying thousands takes time.
  const bool reserves = QuotaOf(*entry.policy, capacity).guaranteed != Resources{};
  Roster planned = reserves ? roster : Roster{*roster.find(kLocalTenant)};
  planned[name] = entry;
  CO_RETURN_IF_ERROR(CheckRoster(planned, capacity));

  const TenantRecord record{name, JsonText(ToJson(*entry.policy))};
  CO_RETURN_IF_ERROR(
      co_await site_.store.Write([&](Records& records) { return records.PutTenant(record); }));
  roster[name] = entry;
  runner_.Reconfigure(capacity, {name});
  co_return Result<>();
}

Task<Result<Collected>> TenantAdmin::Remove(TenantId name, std::string actor) {
  Semaphore::Permit permit = co_await changing_.Acquire();
  CO_RETURN_IF_ERROR(CheckManaged(name));
  const bool has_files =
      site_.storage.state().StatEntry(fmt::format("{}/{}", kTenantsFolder, name.text)).has_value();
  const bool was_known = site_.tenants.roster().erase(name) > 0;
  leaving_.insert(name);
  const Rollback done([&] { leaving_.erase(name); });
  tokens_.CutAll(name);
  runner_.Reconfigure(runner_.scheduler().capacity(), {name});
  permit.reset();

  co_await sessions_.DeleteAllOf(name);
  co_await runner_.changed().Until([&] {
    const JobCounts counts = runner_.jobs().CountsOf(name);
    return counts.queued + counts.running == 0;
  });
  bool had_tokens = false;
  CO_RETURN_IF_ERROR(co_await site_.store.Write([&](Records& records) -> Result<> {
    ASSIGN_OR_RETURN(had_tokens, records.DeleteTenant(name));
    return {};
  }));
  if (was_known || has_files || had_tokens)
    audit_.Note(AuditEntry(AuditEvent::kTenantDeleted, name, std::move(actor)));
  if (runner_.jobs().CountsOf(name).quarantined > 0) {
    co_return Fail(
        Code::kConflict,
        "the tenant {} is removed, but has quarantined jobs; once they have ended or been "
        "released, delete it again to erase its data",
        name.text);
  }
  CO_ASSIGN_OR_RETURN(const Collected erased, co_await janitor_.EraseTenant(name));
  if (!was_known && !has_files && !had_tokens && erased == Collected{}) {
    co_return Fail(Code::kNotFound, "there is no tenant {}", Quoted(name.text));
  }
  co_return erased;
}

}  // namespace bulkhead
