#include "cli/fields.h"

namespace bulkhead::cli {

const json::value& Field(const json::value& object, std::string_view name) {
  static const json::value absent;
  const json::value* found = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return found ? *found : absent;
}

std::span<const json::value> List(const json::value& object, std::string_view name) {
  const json::array* list = Field(object, name).if_array();
  if (!list) return {};
  return {list->data(), list->size()};
}

uint64_t Count(const json::value& object, std::string_view name) {
  json::error_code error;
  const auto count = Field(object, name).to_number<uint64_t>(error);
  return error ? 0 : count;
}

bool Flag(const json::value& object, std::string_view name) {
  const bool* flag = Field(object, name).if_bool();
  return flag && *flag;
}

std::string Text(const json::value& value) {
  if (value.is_null()) return "";
  return value.is_string() ? std::string(value.get_string()) : JsonText(value);
}

std::string Text(const json::value& object, std::string_view name) {
  return Text(Field(object, name));
}

}  // namespace bulkhead::cli
