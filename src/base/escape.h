// Making untrusted text safe to show. Control characters, bidirectional controls and bytes that
// are not UTF-8 become visible text such as \x1b and \u202e.
#pragma once

#include <string>
#include <string_view>

namespace bulkhead {

bool IsUtf8(std::string_view text);

// For a name or a message that must stay on its line: newlines and tabs are escaped too.
std::string EscapeLine(std::string_view text);

// EscapeLine in single quotes, shortened if long, for use inside an error message. Keeps errno.
std::string Quoted(std::string_view text);

// EscapeLine as a JSON string, for code that has no JSON library.
std::string EscapedJsonString(std::string_view text);

// Rewrites serialised JSON so that it is safe on a terminal and parses to the same value.
// Bytes that are not UTF-8 become U+FFFD.
std::string EscapeJsonText(std::string_view json);

// Escapes a stream for a terminal, with the same result wherever the chunks are split.
// Tabs and newlines pass, and CRLF shows as a newline. A lone CR could overwrite a line, so it
// is escaped.
class TerminalEscaper {
 public:
  std::string Feed(std::string_view chunk);
  // What was held back in case the next chunk completed it.
  std::string Finish();

 private:
  std::string held_;
};

}  // namespace bulkhead
