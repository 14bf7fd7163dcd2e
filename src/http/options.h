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
  // Further clients wait in the listener's backlog, and connections are closed for them: idle ones,
  // busy ones after their response, and those that have dawdled longest.
  size_t max_connections = 4096;
  // How long a connection may dawdle before that: over its handshake and head, over taking a short
  // response, or lingering. A client needs no token for any of these.
  Clock::duration crowded_grace = std::chrono::seconds(1);

  // For a whole head, from the connection's start, before any handshake, or from a later
  // request's first byte.
  Clock::duration head_timeout = std::chrono::seconds(10);
  // For silence within a request's body.
  Clock::duration body_timeout = std::chrono::seconds(60);
  // In bytes a second. The waits for a body may add up to body_timeout, plus the time that its
  // bytes so far would take at this rate.
  size_t min_body_rate = 1024;
  // For silence between requests.
  Clock::duration keep_alive_timeout = std::chrono::seconds(60);
  // For a client that takes none of a response. Empty lets it pause for ever, as in a pager.
  std::optional<Clock::duration> write_timeout = std::chrono::seconds(60);
  // For a client to finish sending a request that has been answered already.
  Clock::duration linger_timeout = std::chrono::seconds(10);
};

}  // namespace bulkhead::http
