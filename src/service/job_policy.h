// Holding a job to its tenant's policy.
#pragma once

#include "config/config.h"

namespace bulkhead {

// Fails if a policy's hosts, presets or services make no sense on this server. The second is for
// every tenant of the file.
Result<> ValidateNetwork(const TenantPolicy& policy, const EgressConfig& network);
Result<> ValidateNetworks(const Config& config);

// Makes the choices that the request left open: the class, the image, and each limit whose usual
// default is more than the tenant may have. `asked` is the JSON that `spec` was parsed from.
Result<> ApplyDefaults(const TenantPolicy& policy, const json::value& asked, JobSpec& spec);

// kForbidden, naming the key, if the policy does not allow the job.
Result<> CheckPolicy(const TenantPolicy& policy, const JobSpec& spec, const EgressConfig& network);
Result<> CheckUser(const TenantPolicy& policy, uint32_t uid);

bool MayUseImage(const TenantPolicy& policy, const std::string& name);
// A lone * is not enough, or a tenant could have the daemon dial any host and fill the disk.
bool MayPull(const TenantId& tenant, const TenantPolicy& policy, const std::string& name);

}  // namespace bulkhead
