#pragma once

#include <string>

#include "base/fd.h"
#include "tls/pem.h"

namespace bulkhead::tls {

// Starts TLS as the client on `server`, a non-blocking socket, and verifies that it is `host`, a
// name or an IP address. Trusts BULKHEAD_CA_FILE, or else SSL_CERT_FILE, or else the system's
// authorities. Gives up if the peer of `local` hangs up.
Result<Owned<SSL>> Handshake(const Fd& server, const std::string& host, const Fd& local);

}  // namespace bulkhead::tls
