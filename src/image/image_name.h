#pragma once

#include <string_view>

#include "base/result.h"

namespace bulkhead {

constexpr std::string_view kHostImageName = "host";

// Whether an image may be imported under `name`, such as "base" or "team/python:3.11".
// Names hold slashes, so they are keys and never file names.
Result<> ValidateImageName(std::string_view name);

}  // namespace bulkhead
