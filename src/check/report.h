// One scenario's findings, for people and for programs.
#pragma once

#include <string>

#include "check/figures.h"

namespace bulkhead::check {

std::string ToText(const Findings& findings);
json::object ToJson(const Findings& findings);

}  // namespace bulkhead::check
