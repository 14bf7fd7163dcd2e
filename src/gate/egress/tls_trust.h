#pragma once

#include <memory>
#include <string>

#include "base/result.h"

struct ssl_ctx_st;

namespace bulkhead::egress {

using TlsTrust = std::shared_ptr<ssl_ctx_st>;

// Settings for a TLS client that trusts the authorities in `ca_file`, or with none, the host's.
// It blocks.
Result<TlsTrust> LoadTrust(const std::string& ca_file);

}  // namespace bulkhead::egress
