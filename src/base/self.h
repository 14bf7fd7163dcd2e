// What a program knows about its own installation.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead {

std::string_view Version();

// The path of another Bulkhead program. They all live in one folder.
Result<std::string> SiblingProgram(std::string_view name);

}  // namespace bulkhead
