#pragma once

#include <boost/json/value.hpp>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead {

namespace json = boost::json;

constexpr size_t kMaxJsonDepth = 32;

// Accepts a leading byte order mark. The caller bounds the text's size.
Result<json::value> ParseJson(std::string_view text);

// Both give text that is safe on a terminal, with numbers written as people write them.
std::string JsonText(const json::value& value);
std::string IndentedJsonText(const json::value& value);

json::object ToJson(const std::map<std::string, std::string>& pairs);

// An error naming the first key that is not `known`, and the nearest that is. `prefix` is the
// object's place in the document, such as "limits.".
Result<> RefuseUnknownFields(const json::object& object, std::string_view prefix,
                             std::initializer_list<std::string_view> known);

}  // namespace bulkhead
