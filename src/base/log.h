// The programs' own diagnostics, one line each on standard error. Not the workload's logs.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "base/result.h"

namespace bulkhead {

void WriteLogLine(std::string_view level, std::string_view message);

template <typename... Args>
void LogInfo(fmt::format_string<Args...> format, Args&&... args) {
  WriteLogLine("info", fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void LogError(fmt::format_string<Args...> format, Args&&... args) {
  WriteLogLine("error", fmt::format(format, std::forward<Args>(args)...));
}

// For clean-up whose failure has nobody to go back to.
void LogIfError(const Result<>& result);

}  // namespace bulkhead
