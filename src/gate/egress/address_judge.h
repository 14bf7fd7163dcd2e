// Which addresses the gateway may dial. Pure.
#pragma once

#include <span>

#include "model/host_name.h"

namespace bulkhead::egress {

// False for every special-purpose range, for the host's `own` addresses, and for an IPv6 address
// that carries an IPv4 one of either kind.
bool IsPublic(const IpAddress& address, std::span<const IpAddress> own);

bool IsListed(std::span<const AddressRange> ranges, const IpAddress& address, uint16_t port);

}  // namespace bulkhead::egress
