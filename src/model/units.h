// Sizes and durations as people write them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kGiB = 1024 * kMiB;
constexpr uint64_t kTiB = 1024 * kGiB;

// Binary: "512m", "512M", "512MB", "512MiB", "1.5g" or bare bytes.
Result<uint64_t> ParseSize(std::string_view text);
// "500ms", "30s", "5m", "1h30m", "7d" or bare seconds.
Result<std::chrono::milliseconds> ParseDuration(std::string_view text);
// A plain decimal such as "0.5".
Result<double> ParseNumber(std::string_view text);
Result<uint64_t> ParseCount(std::string_view text);
Result<uint64_t> ParseCountBetween(std::string_view text, uint64_t least, uint64_t most);
Result<uint64_t> ParseSizeFrom(std::string_view text, uint64_t least);

inline double Cpus(uint64_t millicpus) { return static_cast<double>(millicpus) / 1000; }

// For messages: "1.5 GiB" and "1h30m".
std::string FormatSize(uint64_t bytes);
std::string FormatCpus(uint64_t millicpus);
std::string FormatDuration(std::chrono::milliseconds span);

}  // namespace bulkhead
