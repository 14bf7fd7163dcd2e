#include "api/e2b/fields.h"

#include <algorithm>

#include "base/escape.h"

namespace bulkhead::api::e2b {
namespace {

bool IsEmpty(const json::value& value) {
  return value.is_null() || value == "" || (value.is_array() && value.get_array().empty()) ||
         (value.is_object() && value.get_object().empty());
}

}  // namespace

Result<Fields> Fields::Parse(std::string_view text) {
  if (text.empty()) return Fields(json::object());
  ASSIGN_OR_RETURN(json::value value, ParseJson(text));
  if (value.is_null()) return Fields(json::object());
  if (!value.is_object()) return Fail(Code::kInvalid, "the request must be a JSON object");
  return Fields(std::move(value.get_object()));
}

Fields::Fields(json::object object)
    : document_(std::make_shared<Document>(std::move(object))), object_(&document_->root) {}

const json::value* Fields::Find(std::string_view name) const {
  const json::value* value = object_->if_contains(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

void Fields::Refuse(std::string_view name, std::string_view why) const {
  if (!document_->status) return;
  document_->status = Fail(Code::kInvalid, "{} {}", Quoted(prefix_ + std::string(name)), why);
}

std::string Fields::Text(std::string_view name) const {
  const json::value* value = Find(name);
  if (value == nullptr) return "";
  if (value->is_string()) return std::string(value->get_string());
  Refuse(name, "must be a string");
  return "";
}

std::optional<bool> Fields::Flag(std::string_view name) const {
  const json::value* value = Find(name);
  if (value == nullptr) return std::nullopt;
  if (value->is_bool()) return value->get_bool();
  Refuse(name, "must be true or false");
  return std::nullopt;
}

std::optional<uint64_t> Fields::Number(std::string_view name, uint64_t least, uint64_t most) const {
  const json::value* value = Find(name);
  if (value == nullptr) return std::nullopt;
  boost::system::error_code error;
  const auto number = value->to_number<uint64_t>(error);
  if (!error && number >= least && number <= most) return number;
  Refuse(name, fmt::format("must be a whole number from {} to {}", least, most));
  return std::nullopt;
}

std::vector<std::string> Fields::Texts(std::string_view name) const {
  const json::value* value = Find(name);
  if (value == nullptr) return {};
  if (!value->is_array() || !std::ranges::all_of(value->get_array(), &json::value::is_string)) {
    Refuse(name, "must be a list of strings");
    return {};
  }
  std::vector<std::string> texts;
  texts.reserve(value->get_array().size());
  for (const json::value& entry : value->get_array()) texts.emplace_back(entry.get_string());
  return texts;
}

Variables Fields::Pairs(std::string_view name) const {
  const Fields child = Child(name);
  Variables pairs;
  for (const auto& pair : child.object()) pairs[pair.key()] = child.Text(pair.key());
  return pairs;
}

Fields Fields::Child(std::string_view name) const {
  const json::value* value = Find(name);
  if (value != nullptr && !value->is_object()) Refuse(name, "must be an object");
  Fields child = *this;
  child.object_ = value != nullptr && value->is_object() ? &value->get_object() : &document_->empty;
  child.prefix_.append(name).append(".");
  return child;
}

void Fields::SupportOnly(std::initializer_list<std::string_view> names) const {
  for (const auto& field : *object_) {
    const std::string_view name = field.key();
    if (IsEmpty(field.value()) || std::ranges::count(names, name) > 0) continue;
    Refuse(name, "is not supported by Bulkhead");
  }
}

}  // namespace bulkhead::api::e2b
