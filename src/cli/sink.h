#pragma once

#include <functional>
#include <string_view>

#include "base/result.h"

namespace bulkhead::cli {

// Takes the next piece of a stream. Pieces are never empty.
using Sink = std::function<Result<>(std::string_view)>;

}  // namespace bulkhead::cli
