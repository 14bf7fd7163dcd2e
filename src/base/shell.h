#pragma once

#include <algorithm>
#include <cctype>
#include <span>
#include <string>
#include <string_view>

#include "base/escape.h"
#include "base/result.h"

namespace bulkhead {

// Text that a shell reads as exactly `word`, and that is safe on a terminal.
inline std::string ShellWord(std::string_view word) {
  const auto is_plain = [](unsigned char byte) {
    return (byte < 0x80 && std::isalnum(byte)) ||
           std::string_view("%+,-./:@_").contains(static_cast<char>(byte));
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  const bool printable = EscapeLine(word) == word;
  std::string quoted = printable ? "'" : "$'";
  for (const char byte : word) {
    if (printable || is_plain(byte)) {
      quoted += byte == '\'' ? R"('\'')" : std::string(1, byte);
    } else {
      quoted += fmt::format("\\{:03o}", static_cast<unsigned char>(byte));
    }
  }
  return quoted + "'";
}

inline std::string ShellLine(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words)
    line.append(line.empty() ? "" : " ").append(ShellWord(word));
  return line;
}

}  // namespace bulkhead
