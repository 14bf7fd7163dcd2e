#include "service/exit_verdict.h"

#include "base/escape.h"

namespace bulkhead {

Verdict JudgeExit(const wire::Exited& exited, Attempt attempt, Termination& ended) {
  constexpr int kSignalledBase = 128;
  const int number = exited.system_error;
  const auto refused = [&](Code code, const std::string& action) {
    return Error{code, SystemFailure(number, action).error().message};
  };
  const std::string program = Quoted(attempt.program);
  switch (exited.failed_at) {
    case wire::StartStage::kStarted:
      ended.exit_code = exited.signal != 0 ? kSignalledBase + exited.signal : exited.code;
      if (exited.signal != 0) ended.signal = exited.signal;
      return {ended.exit_code == 0 ? Outcome::kSucceeded : Outcome::kFailed};
    case wire::StartStage::kProgram:
      if (number == ENOENT || number == ENOTDIR) {
        ended.exit_code = kExitNotFound;
        return {Outcome::kFailed,
                Error{Code::kNotFound, fmt::format("the command {} was not found in the image {}",
                                                   program, Quoted(attempt.image))}};
      }
      ended.exit_code = kExitNotExecutable;
      return {Outcome::kFailed, refused(Code::kInvalid, "cannot execute " + program)};
    case wire::StartStage::kWorkdir:
      return {Outcome::kError, refused(Code::kInvalid, "cannot enter the working folder " +
                                                           Quoted(attempt.workdir))};
    case wire::StartStage::kSpawn:
    case wire::StartStage::kIdentity:
      break;
  }
  return {Outcome::kError, refused(Code::kInternal, "cannot start a process for " + program)};
}

}  // namespace bulkhead
