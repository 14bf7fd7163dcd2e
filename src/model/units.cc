#include "model/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/escape.h"

namespace bulkhead {
namespace {

// Far above every limit, and exact in a double.
constexpr double kLargest = 9e15;

struct TimeUnit {
  std::string_view name;
  int64_t milliseconds;
};
constexpr std::array<TimeUnit, 5> kTimeUnits{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};

void SkipSpaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

std::optional<double> TakeNumber(std::string_view& text) {
  SkipSpaces(text);
  const size_t length = std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  const char* first = text.data();
  const auto [end, error] = std::from_chars(first, first + length, number);
  if (error != std::errc() || end != first + length) return std::nullopt;
  text.remove_prefix(length);
  SkipSpaces(text);
  return number;
}

std::string TakeWord(std::string_view& text) {
  std::string word;
  for (; !text.empty() && std::isalpha(static_cast<unsigned char>(text[0]));
       text.remove_prefix(1)) {
    word += static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  }
  SkipSpaces(text);
  return word;
}

std::optional<double> SizeUnit(std::string_view word) {
  if (word.empty() || word == "b") return 1;
  const size_t power = std::string_view("kmgt").find(word[0]);
  const std::string_view rest = word.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
  return std::pow(1024.0, static_cast<double>(power + 1));
}

std::optional<double> ReadMilliseconds(std::string_view text) {
  double total = 0;
  int64_t previous_unit = INT64_MAX;
  do {
    const std::optional<double> number = TakeNumber(text);
    if (!number) return std::nullopt;
    if (text.empty() && previous_unit == INT64_MAX) return *number * 1000;
    const std::string word = TakeWord(text);
    const auto* unit = std::ranges::find(kTimeUnits, word, &TimeUnit::name);
    if (unit == kTimeUnits.end() || unit->milliseconds >= previous_unit) return std::nullopt;
    previous_unit = unit->milliseconds;
    total += *number * static_cast<double>(unit->milliseconds);
  } while (!text.empty());
  return total;
}

}  // namespace

Result<uint64_t> ParseSize(std::string_view text) {
  std::string_view rest = text;
  const std::optional<double> number = TakeNumber(rest);
  const std::optional<double> unit = SizeUnit(TakeWord(rest));
  if (!number || !unit || !rest.empty()) {
    return Fail(Code::kInvalid, "{} is not a size; write it like 512m or 1.5g", Quoted(text));
  }
  if (*number * *unit > kLargest) return Fail(Code::kInvalid, "{} is too large", Quoted(text));
  return static_cast<uint64_t>(std::llround(*number * *unit));
}

Result<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  const std::optional<double> total = ReadMilliseconds(text);
  if (!total) {
    return Fail(Code::kInvalid, "{} is not a duration; write it like 500ms, 30s or 1h30m",
                Quoted(text));
  }
  // Anything longer would overflow a clock that counts nanoseconds.
  constexpr double kCentury = 100 * 365 * 86'400'000.0;
  if (*total > kCentury) return Fail(Code::kInvalid, "{} is too long", Quoted(text));
  return std::chrono::milliseconds(std::llround(*total));
}

Result<double> ParseNumber(std::string_view text) {
  std::string_view rest = text;
  const std::optional<double> number = TakeNumber(rest);
  if (!number || !rest.empty()) {
    return Fail(Code::kInvalid, "{} is not a number; write it like 2 or 0.5", Quoted(text));
  }
  return *number;
}

Result<uint64_t> ParseCount(std::string_view text) {
  const Result<double> number = ParseNumber(text);
  if (!number || *number != std::floor(*number)) {
    return Fail(Code::kInvalid, "{} is not a whole number of zero or more", Quoted(text));
  }
  if (*number > kLargest) return Fail(Code::kInvalid, "{} is too large", Quoted(text));
  return static_cast<uint64_t>(*number);
}

std::string FormatSize(uint64_t bytes) {
  constexpr std::array<std::string_view, 5> kNames{"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kNames.size(); ++unit) amount /= 1024;
  return fmt::format("{} {}", std::round(amount * 10) / 10, kNames[unit]);
}

std::string FormatDuration(std::chrono::milliseconds span) {
  std::string text;
  int64_t rest = span.count();
  for (const TimeUnit& unit : kTimeUnits) {
    if (rest < unit.milliseconds) continue;
    text += fmt::format("{}{}", rest / unit.milliseconds, unit.name);
    rest %= unit.milliseconds;
  }
  return text.empty() ? "0s" : text;
}

std::string FormatCpus(uint64_t millicpus) { return fmt::format("{}", Cpus(millicpus)); }

Result<uint64_t> ParseCountBetween(std::string_view text, uint64_t least, uint64_t most) {
  const Result<uint64_t> count = ParseCount(text);
  if (count && *count >= least && *count <= most) return *count;
  return Fail(Code::kInvalid, "{} is not a whole number from {} to {}", Quoted(text), least, most);
}

Result<uint64_t> ParseSizeFrom(std::string_view text, uint64_t least) {
  ASSIGN_OR_RETURN(const uint64_t size, ParseSize(text));
  if (size >= least) return size;
  return Fail(Code::kInvalid, "{} is less than {}; a bare number is bytes", Quoted(text),
              FormatSize(least));
}

}  // namespace bulkhead
