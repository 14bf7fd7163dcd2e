// The settings and policies in the scheduler's terms.
#pragma once

#include "control/resources.h"
#include "service/tenants.h"

namespace bulkhead {

// What the file leaves out comes from the host.
Result<Capacity> CapacityOf(const Config& config);
Quota QuotaOf(const TenantPolicy& policy, const Capacity& capacity);

// Fails if the tenants reserve more than the host has.
Result<> CheckReservations(const Roster& roster, const Capacity& capacity);

}  // namespace bulkhead
