#include "base/log.h"

#include <unistd.h>

#include <array>
#include <ctime>

#include "base/escape.h"

namespace bulkhead {

void WriteLogLine(std::string_view level, std::string_view message) {
  const time_t now = time(nullptr);
  tm utc{};
  gmtime_r(&now, &utc);
  std::array<char, 32> stamp{};
  strftime(stamp.data(), stamp.size(), "%FT%TZ", &utc);
  // One write, so that lines from several threads and processes do not mix.
  const std::string line = fmt::format("{} {} {}\n", stamp.data(), level, EscapeLine(message));
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void LogIfError(const Result<>& result) {
  if (!result) WriteLogLine("error", result.error().message);
}

}  // namespace bulkhead
