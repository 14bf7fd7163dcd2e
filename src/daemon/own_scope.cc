#include "daemon/own_scope.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "base/escape.h"
#include "base/fd.h"
#include "base/one_id.h"
#include "base/rollback.h"
#include "base/text.h"

namespace bulkhead::serve {
namespace {

constexpr const char* kOwnScopeVariable = "BULKHEAD_IN_OWN_SCOPE";

// Once systemd-run has replaced the daemon, nobody is left to explain its failure. A user's manager
// is often absent, as after `su`, so it is tried on a command that does nothing.
Result<> TryScope(std::vector<std::string> command) {
  command.emplace_back("true");
  ASSIGN_OR_RETURN(FdPair errors, MakePipe());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const Rollback destroy([&] { posix_spawn_file_actions_destroy(&actions); });
  posix_spawn_file_actions_adddup2(&actions, errors.second.get(), STDERR_FILENO);
  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, command[0].c_str(), &actions, nullptr, ExecList(command).data(), environ);
  if (error != 0) return SystemFailure(error, "cannot execute systemd-run");
  errors.second.Reset();
  const std::string complaint = ReadAll(errors.first, 4096).value_or("");
  errors.first.Reset();
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  if (status == 0) return {};
  return Fail(Code::kUnavailable, "`systemd-run --user` says {}",
              Quoted(complaint.substr(0, complaint.find('\n'))));
}

Result<> Restart(std::span<char* const> arguments) {
  if (IsInOwnScope()) return Fail(Code::kUnavailable, "it has given one already");
  if (access("/run/systemd/system", F_OK) != 0) {
    return Fail(Code::kUnavailable, "it is not running");
  }
  if (geteuid() == 0 && HasOneId()) {
    return Fail(Code::kUnavailable, "it cannot be asked from inside a user namespace");
  }
  // Under systemd's default TasksMax, jobs within their own limits could starve the daemon.
  std::vector<std::string> command{"systemd-run", "--scope",        "--quiet",
                                   "--collect",   "-pDelegate=yes", "-pTasksMax=infinity",
                                   "--"};
  if (geteuid() != 0) {
    command.insert(command.begin() + 1, "--user");
    // A daemon that the CLI started has none of the session's variables.
    setenv("XDG_RUNTIME_DIR", fmt::format("/run/user/{}", geteuid()).c_str(), 0);
    RETURN_IF_ERROR(TryScope(command));
  }
  command.insert(command.end(), arguments.begin(), arguments.end());
  setenv(kOwnScopeVariable, "1", 1);
  execvp(command[0].c_str(), ExecList(command).data());
  return FailErrno("cannot execute systemd-run");
}

}  // namespace

bool IsInOwnScope() { return getenv(kOwnScopeVariable) != nullptr; }

Error RestartInOwnScope(std::span<char* const> arguments) { return Restart(arguments).error(); }

}  // namespace bulkhead::serve
