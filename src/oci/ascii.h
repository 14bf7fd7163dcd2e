// Letters and digits as the protocols mean them, whatever the locale.
#pragma once

#include <string>
#include <string_view>

namespace bulkhead::oci {

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }
inline bool IsUpper(char c) { return c >= 'A' && c <= 'Z'; }
inline bool IsLowerOrDigit(char c) { return (c >= 'a' && c <= 'z') || IsDigit(c); }

inline std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = IsUpper(c) ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace bulkhead::oci
