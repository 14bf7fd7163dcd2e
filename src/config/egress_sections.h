#pragma once

#include <toml++/toml.h>

#include <string_view>

#include "config/egress_config.h"

namespace bulkhead {

// Reads [egress] and [services.NAME], and takes them out of the document. Paths are relative to
// the folder of `file_name`. An error begins "`file_name`:LINE: ".
Result<EgressConfig> TakeEgressSections(toml::table& document, std::string_view file_name);

}  // namespace bulkhead
