// The native API: finds a request's route, and checks who may call it and how.
#pragma once

#include "api/call.h"

namespace bulkhead::api {

enum class Door : uint8_t {
  kSocket,  // Only the state folder's owner can connect, and is the operator.
  kTcp,     // Needs a token.
};

Task<> Serve(Service& service, const DaemonInfo& daemon, Door door, http::Exchange& exchange);

}  // namespace bulkhead::api
