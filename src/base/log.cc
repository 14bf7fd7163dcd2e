#include "base/log.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"

namespace bulkhead {
namespace {

bool as_json = false;

std::string FormatLine(std::string_view level, std::string_view message, LogFields fields) {
  const std::string time = Timestamp(UnixMilliseconds());
  if (!as_json) return fmt::format("{} {} {}\n", time, level, EscapeLine(message));
  std::string line = fmt::format(R"({{"time":"{}","level":"{}")", time, level);
  for (const auto& [name, value] : fields) {
    if (!value.empty()) line += fmt::format(R"(,"{}":{})", name, EscapedJsonString(value));
  }
  return line + fmt::format(",\"message\":{}}}\n", EscapedJsonString(message));
}

}  // namespace

void LogAsJson() { as_json = true; }

void WriteLogLine(std::string_view level, std::string_view message, LogFields fields) {
  // One write, so that lines from several threads and processes do not mix.
  const std::string line = FormatLine(level, message, fields);
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void LogIfError(const Result<>& result) {
  if (!result) WriteLogLine("error", result.error().message);
}

}  // namespace bulkhead
