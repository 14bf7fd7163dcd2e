#pragma once

#include <openssl/ssl.h>

#include "base/fd.h"

namespace bulkhead::tls {

// Copies both ways between two non-blocking sockets, in constant memory, until either side ends.
// What the server sent before its end is delivered in full. What `local` sent before its end is
// delivered as far as that takes no waiting.
void Relay(SSL* server, const Fd& local);

}  // namespace bulkhead::tls
