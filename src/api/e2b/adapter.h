// The E2B API, on the native API's TCP port. docs/e2b.md describes it.
#pragma once

#include "api/call.h"
#include "api/e2b/memory.h"

namespace bulkhead::api::e2b {

class Adapter {
 public:
  // The last two outlive it.
  Adapter(const Executor& loop, Service& service, const DaemonInfo& daemon)
      : service_(service), daemon_(daemon), memory_(loop) {}

  // Whether the request is E2B's rather than the native API's.
  bool Claims(const http::Request& request) const;
  Task<> Serve(http::Exchange& exchange);

 private:
  Service& service_;
  const DaemonInfo& daemon_;
  Memory memory_;
};

}  // namespace bulkhead::api::e2b
