#pragma once

#include "runtime/microvm/machine_shop.h"
#include "runtime/sandbox.h"

namespace bulkhead {

std::shared_ptr<Sandbox> LaunchMicrovm(MachineShop& shop, const Shape& shape);

// The CPUs that a guest gets for a job's share.
uint32_t CountGuestCpus(uint64_t millicpus);

}  // namespace bulkhead
