#pragma once

#include <cstdint>

#include "base/fd.h"
#include "wire/guest_protocol.h"

namespace bulkhead::jail {

// A range of host user and group ids that no other live sandbox on this machine has, whichever
// daemon started it. It is a lock on one byte of a shared file, so it ends with its holder.
class IdLease {
 public:
  static constexpr uint32_t kCount = wire::kAgentId + 1;

  static Result<IdLease> Take();

  uint32_t first() const { return first_; }

 private:
  IdLease(Fd lock, uint32_t first) : lock_(std::move(lock)), first_(first) {}

  Fd lock_;
  uint32_t first_;
};

}  // namespace bulkhead::jail
