#include "base/escape.h"

#include <fmt/core.h>

#include <cerrno>
#include <utility>

namespace bulkhead {
namespace {

struct Character {
  enum Form { kValid, kInvalid, kCutShort };
  Form form;
  char32_t value;  // The first byte, unless valid.
  size_t length;   // 1, unless valid.
};

Character Decode(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return {Character::kValid, first, 1};
  const Character invalid{Character::kInvalid, first, 1};
  if (first < 0xc2 || first > 0xf4) return invalid;
  const size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  char32_t value = first & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if (i == text.size()) return {Character::kCutShort, first, 1};
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0) != 0x80) return invalid;
    value = value << 6 | (next & 0x3f);
  }
  const char32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  if (value < least || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return invalid;
  return {Character::kValid, value, length};
}

bool MovesOrReorders(char32_t value) {
  return value < 0x20 || (value >= 0x7f && value <= 0x9f) ||       // C0, DEL and C1
         value == 0x061c || value == 0x200e || value == 0x200f ||  // direction marks
         (value >= 0x2028 && value <= 0x202e) ||                   // separators and overrides
         (value >= 0x2066 && value <= 0x206f);                     // isolates and shaping
}

void AppendShown(std::string& out, std::string_view text, const Character& character) {
  const auto value = static_cast<unsigned>(character.value);
  if (character.form == Character::kValid && !MovesOrReorders(character.value)) {
    out += text.substr(0, character.length);
  } else if (value == '\n' || value == '\r' || value == '\t') {
    out += value == '\n' ? "\\n" : value == '\r' ? "\\r" : "\\t";
  } else if (character.length == 1) {
    out += fmt::format("\\x{:02x}", value);
  } else {
    out += fmt::format("\\u{:04x}", value);
  }
}

}  // namespace

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    const Character character = Decode(text);
    if (character.form != Character::kValid) return false;
    text.remove_prefix(character.length);
  }
  return true;
}

std::string EscapeLine(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const Character character = Decode(text);
    AppendShown(out, text, character);
    text.remove_prefix(character.length);
  }
  return out;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 300;
  const int saved = errno;
  std::string out =
      "'" + EscapeLine(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
  errno = saved;
  return out;
}

std::string EscapeJsonText(std::string_view json) {
  std::string out;
  out.reserve(json.size());
  while (!json.empty()) {
    const Character character = Decode(json);
    if (character.form != Character::kValid) {
      out += "\\ufffd";
    } else if (character.value >= 0x7f && MovesOrReorders(character.value)) {
      // Anything below 0x20 is white space between values: strings have theirs escaped already.
      out += fmt::format("\\u{:04x}", static_cast<unsigned>(character.value));
    } else {
      out += json.substr(0, character.length);
    }
    json.remove_prefix(character.length);
  }
  return out;
}

std::string TerminalEscaper::Feed(std::string_view chunk) {
  const std::string joined = std::exchange(held_, {}).append(chunk);
  std::string_view text = joined;
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const Character character = Decode(text);
    if (character.form == Character::kCutShort || text == "\r") {
      held_ = text;
      break;
    }
    if (text[0] == '\n' || text[0] == '\t') {
      out += text[0];
    } else if (!text.starts_with("\r\n")) {
      AppendShown(out, text, character);
    }
    text.remove_prefix(character.length);
  }
  return out;
}

std::string TerminalEscaper::Finish() { return EscapeLine(std::exchange(held_, {})); }

std::string EscapedJsonString(std::string_view text) {
  std::string json = "\"";
  for (const char byte : EscapeLine(text)) {
    if (byte == '"' || byte == '\\') json += '\\';
    json += byte;
  }
  return json + '"';
}

}  // namespace bulkhead
