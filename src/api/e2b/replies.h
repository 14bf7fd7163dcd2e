// What the control plane and the agent share.
#pragma once

#include "api/e2b/sandbox_call.h"

namespace bulkhead::api::e2b {

// Fills in who calls. The request counts against the key, and is cut with it, while the visit
// lives.
Result<Tokens::Visit> EnterAs(Call& call, const TokenRecord& key);

// For between a handler's return and the next wait: its callback may refer to its locals.
inline void ForgetDisconnect(http::Exchange& exchange) {
  exchange.OnDisconnect([] {});
}

Task<Result<>> SendJson(http::Exchange& exchange, int status, json::value body,
                        http::Headers headers = {});
// 501, naming the route.
Task<Result<>> SendUnsupported(http::Exchange& exchange);

}  // namespace bulkhead::api::e2b
