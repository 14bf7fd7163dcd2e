// The keys of a [templates.NAME] section.
#pragma once

#include <string_view>

#include "config/config.h"

namespace bulkhead {

// The error names the key, and the nearest one if it is unknown.
Result<> SetTemplateKey(Template& entry, std::string_view key, const json::value& value);

}  // namespace bulkhead
