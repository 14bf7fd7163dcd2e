// Errors as values: a code for programs and a sentence for people.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace bulkhead {

enum class Code : uint8_t {
  kInternal,         // Our fault or the host's.
  kInvalid,          // The request or its data is malformed.
  kUnauthenticated,  // No such token.
  kForbidden,        // Against policy.
  kNotFound,         // Absent, or another tenant's.
  kConflict,         // Right in form, wrong for the present state.
  kTooLarge,         // Past a stated limit.
  kBusy,             // Worth trying again later.
  kUnavailable,      // The host lacks something, or a peer went away.
  kNoSpace,          // The disk is full.
  kTimedOut,
  kCancelled,
};

// The name that the API reports as `error.code`, such as "not_found".
std::string_view CodeName(Code code);

struct Error {
  Code code = Code::kInternal;
  // One lower-case sentence without a full stop. Untrusted text in it has been through Quoted().
  std::string message;
  int system_error = 0;  // The errno behind it, or 0.
};

template <typename T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

template <typename... Args>
Failure Fail(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}

// "`action`: <the system's words for `number`>". A full disk becomes kNoSpace.
Failure SystemFailure(int number, std::string_view action);

// Like Fail, for the errno of the call that just failed: FailErrno("cannot open {}", name).
template <typename... Args>
Failure FailErrno(fmt::format_string<Args...> format, Args&&... args) {
  const int number = errno;
  return SystemFailure(number, fmt::format(format, std::forward<Args>(args)...));
}

// For calls that return a negative number on failure: Checked(fsync(fd), "cannot sync").
Result<> Checked(long returned, std::string_view action);

// The same error, with "`context`: " before its message.
Failure Within(std::string_view context, Error error);

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace bulkhead

// For our own bugs. Nothing that a tenant sends may reach one.
#define CHECK(condition) \
  ((condition) ? void() : ::bulkhead::CheckFailed(#condition, __FILE_NAME__, __LINE__))

#define BULKHEAD_JOIN_NOW(a, b) a##b
#define BULKHEAD_JOIN(a, b) BULKHEAD_JOIN_NOW(a, b)

#define BULKHEAD_LEAVE_IF_ERROR(leave, result, ...)                    \
  do {                                                                 \
    auto result = (__VA_ARGS__);                                       \
    if (!result) leave ::bulkhead::Failure(std::move(result.error())); \
  } while (false)

#define BULKHEAD_ASSIGN_OR_LEAVE(leave, result, target, ...)         \
  auto result = (__VA_ARGS__);                                       \
  if (!result) leave ::bulkhead::Failure(std::move(result.error())); \
  target = std::move(*result)

#define BULKHEAD_UNIQUE BULKHEAD_JOIN(outcome_, __COUNTER__)
#define RETURN_IF_ERROR(...) BULKHEAD_LEAVE_IF_ERROR(return, BULKHEAD_UNIQUE, __VA_ARGS__)
#define CO_RETURN_IF_ERROR(...) BULKHEAD_LEAVE_IF_ERROR(co_return, BULKHEAD_UNIQUE, __VA_ARGS__)
#define ASSIGN_OR_RETURN(target, ...) \
  BULKHEAD_ASSIGN_OR_LEAVE(return, BULKHEAD_UNIQUE, target, __VA_ARGS__)
#define CO_ASSIGN_OR_RETURN(target, ...) \
  BULKHEAD_ASSIGN_OR_LEAVE(co_return, BULKHEAD_UNIQUE, target, __VA_ARGS__)
