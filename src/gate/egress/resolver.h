#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gate/egress/tether.h"
#include "model/host_name.h"

namespace bulkhead::egress {

// The addresses of a normalised host, IPv4 first, and at least one. It reads /etc/hosts, then asks
// `server` or the host's own servers, with no search domain and no cache.
Task<Result<std::vector<IpAddress>>> Resolve(Tether& tether, std::string host,
                                             std::optional<HostPort> server);

// Those of the host's interfaces, as they are now.
Result<std::vector<IpAddress>> OwnAddresses();

}  // namespace bulkhead::egress
