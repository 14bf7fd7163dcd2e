#include "base/result.h"

#include <cstdlib>
#include <cstring>

#include "base/log.h"

namespace bulkhead {

std::string_view CodeName(Code code) {
  switch (code) {
    case Code::kInternal:
      return "internal";
    case Code::kInvalid:
      return "invalid";
    case Code::kUnauthenticated:
      return "unauthenticated";
    case Code::kForbidden:
      return "forbidden";
    case Code::kNotFound:
      return "not_found";
    case Code::kConflict:
      return "conflict";
    case Code::kTooLarge:
      return "too_large";
    case Code::kBusy:
      return "busy";
    case Code::kUnavailable:
      return "unavailable";
    case Code::kNoSpace:
      return "no_space";
    case Code::kTimedOut:
      return "timed_out";
    case Code::kCancelled:
      return "cancelled";
  }
  return "internal";
}

Failure SystemFailure(int number, std::string_view action) {
  const char* words = strerrordesc_np(number);
  const Code code = number == ENOSPC || number == EDQUOT ? Code::kNoSpace : Code::kInternal;
  return Failure(
      Error{code, fmt::format("{}: {}", action, words ? words : "unknown error"), number});
}

Result<> Checked(long returned, std::string_view action) {
  if (returned < 0) return SystemFailure(errno, action);
  return {};
}

Failure Within(std::string_view context, Error error) {
  error.message = fmt::format("{}: {}", context, error.message);
  return Failure(std::move(error));
}

void CheckFailed(const char* condition, const char* file, int line) {
  LogError("{}:{}: check failed: {}", file, line, condition);
  std::abort();
}

}  // namespace bulkhead
