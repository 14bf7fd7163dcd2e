#pragma once

#include <functional>

#include "base/result.h"

namespace bulkhead::cli {

// Runs `work` on a thread of its own, which takes no interrupts. Nothing ever waits for it.
Result<> StartInBackground(std::move_only_function<void()> work);

}  // namespace bulkhead::cli
