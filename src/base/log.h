// The programs' own diagnostics, one line each on standard error. Not the workload's logs.
#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace bulkhead {

using LogFields = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// For the programs whose standard error is the server's log. Call it before starting a thread.
void LogAsJson();

// Only JSON has the fields, and leaves out those that are empty.
void WriteLogLine(std::string_view level, std::string_view message, LogFields fields = {});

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
