// Passes one request to an HTTP server inside a session, and its answer back.
#pragma once

#include "api/port_headers.h"
#include "http/exchange.h"
#include "service/live_session.h"

namespace bulkhead::api {

// Each request has a connection of its own, and holds one piece of each body at a time.
// kUnavailable before a response has begun means that the server gave no usable answer.
Task<Result<>> ProxyToPort(http::Exchange& exchange, LiveSession& live, PortTarget target);

}  // namespace bulkhead::api
