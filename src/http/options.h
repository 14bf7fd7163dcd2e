#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include "base/clock.h"
#include "http/request.h"

namespace bulkhead::http {

struct ServerOptions {
  // Added to every response, the server's own errors included.
  Headers fixed_headers;

  // The request line and the headers together.
  size_t max_head_bytes = 32 * 1024;
  // Further clients wait in the listener's backlog, and idle connections are closed for them.
  size_t max_connections = 4096;

  // For a whole head, from the connection's start or from a later request's first byte.
  Clock::duration head_timeout = std::chrono::seconds(10);
  // For silence within a request's body.
  Clock::duration body_timeout = std::chrono::seconds(60);
  // For silence between requests.
  Clock::duration keep_alive_timeout = std::chrono::seconds(60);
  // For a client that takes none of a response. Empty lets it pause for ever, as in a pager.
  std::optional<Clock::duration> write_timeout = std::chrono::seconds(60);
  // For a client to finish sending a request that has been answered already.
  Clock::duration linger_timeout = std::chrono::seconds(10);
};

}  // namespace bulkhead::http
