#pragma once

#include <atomic>

#include "base/result.h"

namespace bulkhead {

// For blocking work on another thread to call between its steps.
inline Result<> CheckNotCancelled(const std::atomic<bool>& cancelled) {
  if (cancelled.load(std::memory_order_relaxed)) return Fail(Code::kCancelled, "it was cancelled");
  return {};
}

}  // namespace bulkhead
