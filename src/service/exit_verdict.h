#pragma once

#include <string>

#include "service/job.h"

namespace bulkhead {

// What a process was to run, for the error that says why it could not.
struct Attempt {
  const std::string& program;
  const std::string& workdir;
  const std::string& image;
};

// Of a process that ended by itself. Sets `ended`.
Verdict JudgeExit(const wire::Exited& exited, Attempt attempt, Termination& ended);

// A sandbox that died under a command may work next time. One that misbehaved will not.
inline Verdict Broken(Error error) {
  return {error.code == Code::kUnavailable ? Outcome::kLost : Outcome::kError, std::move(error)};
}

}  // namespace bulkhead
