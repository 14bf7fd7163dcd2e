#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/limits.h"

namespace bulkhead {

// Reads an object's fields by type. An absent or null field leaves its target alone.
class FieldReader {
 public:
  FieldReader(const json::object& object, std::string_view prefix)
      : object_(object), prefix_(prefix) {}

  const json::value* Find(std::string_view name) const {
    const json::value* value = object_.if_contains(name);
    return value && !value->is_null() ? value : nullptr;
  }

  Failure MustBe(std::string_view name, std::string_view kind) const {
    return Fail(Code::kInvalid, "{}{} must be {}", prefix_, name, kind);
  }

  Result<> Read(std::string_view name, std::string& target) const {
    const json::value* value = Find(name);
    if (!value) return {};
    if (!value->is_string()) return MustBe(name, "a string");
    target = value->get_string();
    return {};
  }

  Result<> Read(std::string_view name, bool& target) const {
    const json::value* value = Find(name);
    if (!value) return {};
    if (!value->is_bool()) return MustBe(name, "true or false");
    target = value->get_bool();
    return {};
  }

  Result<> Read(std::string_view name, std::vector<std::string>& target) const {
    const json::value* value = Find(name);
    if (!value) return {};
    if (!value->is_array()) return MustBe(name, "a list of strings");
    for (const json::value& element : value->get_array()) {
      if (!element.is_string()) return MustBe(name, "a list of strings");
      target.emplace_back(element.get_string());
    }
    return {};
  }

  Result<> Read(std::string_view name, std::map<std::string, std::string>& target) const {
    const json::value* value = Find(name);
    if (!value) return {};
    if (!value->is_object()) return MustBe(name, "an object of strings");
    for (const auto& field : value->get_object()) {
      if (!field.value().is_string()) return MustBe(name, "an object of strings");
      target.emplace(field.key(), field.value().get_string());
    }
    return {};
  }

  // For amounts, which may be written as strings or as numbers.
  template <typename Target, typename Value>
  Result<> Read(std::string_view name, Target& target,
                Result<Value> (*parse)(std::string_view)) const {
    const json::value* value = Find(name);
    if (!value) return {};
    const Result<std::string> text = AmountText(*value);
    Result<Value> parsed = text ? parse(*text) : Failure(text.error());
    if (!parsed) return Within(fmt::format("{}{}", prefix_, name), parsed.error());
    target = *parsed;
    return {};
  }

 private:
  const json::object& object_;
  std::string_view prefix_;
};

}  // namespace bulkhead
