// Reading a server's JSON without trusting its shape: whatever is absent or of another type reads
// as null, empty or zero.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/json.h"

namespace bulkhead::cli {

const json::value& Field(const json::value& object, std::string_view name);
std::span<const json::value> List(const json::value& object, std::string_view name);
uint64_t Count(const json::value& object, std::string_view name);
bool Flag(const json::value& object, std::string_view name);

// A string as it is, null as nothing, and anything else as JSON. Not escaped.
std::string Text(const json::value& value);
std::string Text(const json::value& object, std::string_view name);

}  // namespace bulkhead::cli
