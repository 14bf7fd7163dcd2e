// Reading the operator's secrets. These block on files. No error holds any part of a secret.
#pragma once

#include <string>

#include "config/egress_config.h"

namespace bulkhead::egress {

// The value as it is now, without its prefix, a byte order mark or surrounding white space.
Result<std::string> ReadHeaderValue(const HeaderSource& source);

// For `serve --check`: every credential and CA file can be read. The error names the setting.
Result<> CheckCredentials(const EgressConfig& config);

}  // namespace bulkhead::egress
