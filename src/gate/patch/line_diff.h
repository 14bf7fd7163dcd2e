// Unified diffs of hostile text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bulkhead {

// The hunks that turn `before` into `after`, with three lines of context.
//
// The search for a short diff is quadratic, so it spends `effort`, in steps of a few nanoseconds.
// Without effort the time is linear, and the diff is still right but may be long.
std::string UnifiedHunks(std::string_view before, std::string_view after, int64_t& effort);

}  // namespace bulkhead
