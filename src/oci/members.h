// Reading the members of other programs' JSON, in which much may be absent or null.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/json.h"

namespace bulkhead::oci {

// Null if it is absent, or `object` is no object.
inline const json::value& Member(const json::value& object, std::string_view name) {
  static const json::value absent;
  const json::value* found = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return found ? *found : absent;
}

// Empty unless it is a string.
inline std::string TextMember(const json::value& object, std::string_view name) {
  const json::string* text = Member(object, name).if_string();
  return text ? std::string(*text) : "";
}

inline Result<std::vector<std::string>> ListMember(const json::value& object,
                                                   std::string_view name) {
  const json::value& member = Member(object, name);
  std::vector<std::string> list;
  if (member.is_null()) return list;
  if (const json::array* elements = member.if_array()) {
    for (const json::value& element : *elements) {
      if (element.is_string()) list.emplace_back(element.get_string());
    }
    if (list.size() == elements->size()) return list;
  }
  return Fail(Code::kInvalid, "{} must be a list of strings", name);
}

}  // namespace bulkhead::oci
