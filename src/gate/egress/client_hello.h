#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead::egress {

constexpr char kTlsHandshakeRecord = 0x16;

// The server name in the ClientHello that `bytes` begin with, however it is split over records.
// Empty if it has none, and nothing while more bytes are needed, which is never past 64 KiB.
// A hello that two servers could read differently is an error.
Result<std::optional<std::string>> ReadServerName(std::string_view bytes);

}  // namespace bulkhead::egress
