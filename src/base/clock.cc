#include "base/clock.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace bulkhead {

std::string Timestamp(int64_t unix_milliseconds) {
  const time_t seconds = unix_milliseconds / 1000;
  tm utc{};
  gmtime_r(&seconds, &utc);
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%T", &utc);
  return fmt::format("{}.{:03}Z", text.data(), unix_milliseconds % 1000);
}

}  // namespace bulkhead
