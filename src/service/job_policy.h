// Holding a job to its tenant's policy.
#pragma once

#include "config/tenant_policy.h"

namespace bulkhead {

// Makes the choices that the request left open: the class, the image, and each limit whose usual
// default is more than the tenant may have. `asked` is the JSON that `spec` was parsed from.
Result<> ApplyDefaults(const TenantPolicy& policy, const json::value& asked, JobSpec& spec);

// kForbidden, naming the key, if the policy does not allow the job.
Result<> CheckPolicy(const TenantPolicy& policy, const JobSpec& spec);
Result<> CheckUser(const TenantPolicy& policy, uint32_t uid);

bool MayUseImage(const TenantPolicy& policy, const std::string& name);

}  // namespace bulkhead
