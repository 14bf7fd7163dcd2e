#include "model/json.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/stream_parser.hpp>

#include "base/escape.h"
#include "base/spelling.h"

namespace bulkhead {
namespace {

// Boost writes 31.2 as 3.12E1, and cannot indent. A negative `depth` keeps it all on one line.
void Append(std::string& out, const json::value& value, int depth) {
  const int inner = depth < 0 ? depth : depth + 1;
  const auto new_line = [&](int level) {
    if (level >= 0) out.append("\n").append(static_cast<size_t>(level) * 2, ' ');
  };
  if (const json::object* object = value.if_object(); object && !object->empty()) {
    for (const auto& field : *object) {
      out += &field == object->begin() ? '{' : ',';
      new_line(inner);
      out += json::serialize(field.key());
      out += depth < 0 ? ":" : ": ";
      Append(out, field.value(), inner);
    }
    new_line(depth);
    out += '}';
  } else if (const json::array* array = value.if_array(); array && !array->empty()) {
    for (const json::value& element : *array) {
      out += &element == array->begin() ? '[' : ',';
      new_line(inner);
      Append(out, element, inner);
    }
    new_line(depth);
    out += ']';
  } else if (value.is_double()) {
    const std::string number = fmt::format("{}", value.get_double());
    out += number;
    if (number.find_first_of(".e") == std::string::npos) out += ".0";
  } else {
    out += json::serialize(value);
  }
}

std::string Text(const json::value& value, int depth) {
  std::string out;
  Append(out, value, depth);
  return EscapeJsonText(out);
}

}  // namespace

Result<json::value> ParseJson(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return Fail(Code::kInvalid, "the JSON is in UTF-16; save it as UTF-8");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  json::parse_options options;
  options.max_depth = kMaxJsonDepth;
  json::stream_parser parser({}, options);
  json::error_code error;
  const size_t used = parser.write(text.data(), text.size(), error);
  if (!error) parser.finish(error);
  if (error) return Fail(Code::kInvalid, "malformed JSON at byte {}: {}", used, error.message());
  return parser.release();
}

std::string JsonText(const json::value& value) { return Text(value, -1); }

std::string IndentedJsonText(const json::value& value) { return Text(value, 0); }

json::object ToJson(const std::map<std::string, std::string>& pairs) {
  json::object object;
  for (const auto& [name, value] : pairs) object[name] = value;
  return object;
}

Result<> RefuseUnknownFields(const json::object& object, std::string_view prefix,
                             std::initializer_list<std::string_view> known) {
  for (const auto& field : object) {
    const std::string_view key = field.key();
    if (std::ranges::find(known, key) != known.end()) continue;
    return Fail(Code::kInvalid, "unknown field {}; the nearest known one is '{}{}'",
                Quoted(fmt::format("{}{}", prefix, key)), prefix, NearestWord(key, known));
  }
  return {};
}

}  // namespace bulkhead
