// The keys of the configuration file, apart from its syntax.
#pragma once

#include <span>
#include <string_view>

#include "config/config.h"

namespace bulkhead {

struct Setting {
  std::string_view name;  // With its section: "storage.layer_cache".
  // `text` is a string's content or a number's digits. The error need not name the key.
  Result<> (*apply)(Config& config, std::string_view text);
  bool is_list = false;  // It takes an array too, and `apply` gets each element.
};

std::span<const Setting> Settings();

// Both give thousandths.
Result<uint64_t> ParseCpus(std::string_view text);
Result<uint64_t> ParseCpusOrZero(std::string_view text);

}  // namespace bulkhead
