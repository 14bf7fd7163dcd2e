#pragma once

#include <functional>
#include <memory>

#include "base/log.h"
#include "gate/egress/meter.h"
#include "gate/egress/policy.h"
#include "gate/egress/service_request.h"
#include "gate/egress/tally.h"
#include "loop/workers.h"

namespace bulkhead::egress {

// What all the connections of one sandbox share.
struct Passage {
  Workers& workers;
  std::shared_ptr<const Policy> policy;
  Caller caller;
  Meter meter;
  Tally tally;
  // Counts a connection among those of other sandboxes too, while the pointer lives. May be null.
  std::function<Result<std::shared_ptr<const void>>()> admit;
  bool has_complained = false;

  // For a file of the operator's that cannot be read. The workload is not told its path, and cannot
  // fill the daemon's log by asking again.
  Failure Complain(std::string_view setting, const Error& error) {
    if (!std::exchange(has_complained, true)) LogError("{}: {}", setting, error.message);
    return Fail(Code::kUnavailable, "{} cannot be read; see the daemon's log", setting);
  }
};

}  // namespace bulkhead::egress
