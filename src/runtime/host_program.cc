#include "runtime/host_program.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/escape.h"
#include "base/fd.h"
#include "base/rollback.h"
#include "base/text.h"

namespace bulkhead {
namespace {

constexpr int kVersionTimeoutMilliseconds = 10'000;

std::string Locate(const std::string& name) {
  if (name.starts_with('/')) return access(name.c_str(), X_OK) == 0 ? name : "";
  for (const char* folder : {"/usr/local/sbin/", "/usr/local/bin/", "/usr/sbin/", "/usr/bin/"}) {
    if (access((folder + name).c_str(), X_OK) == 0) return folder + name;
  }
  return "";
}

Result<std::string> ReadVersion(const std::string& path) {
  ASSIGN_OR_RETURN(FdPair output, MakePipe());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const Rollback destroy([&] { posix_spawn_file_actions_destroy(&actions); });
  posix_spawn_file_actions_adddup2(&actions, output.second.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  const std::vector<std::string> arguments{path, "--version"};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &actions, nullptr, ExecList(arguments).data(),
                                ExecList({}).data());
  if (error != 0) return SystemFailure(error, "it cannot be executed");
  const Rollback reap([&] {
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  });
  output.second.Reset();

  std::string text;
  std::array<char, 256> buffer;
  while (!text.contains('\n') && text.size() < buffer.size()) {
    pollfd readable{.fd = output.first.get(), .events = POLLIN};
    if (poll(&readable, 1, kVersionTimeoutMilliseconds) != 1) break;
    ASSIGN_OR_RETURN(const size_t got, ReadSome(output.first, buffer));
    if (got == 0) break;
    text.append(buffer.data(), got);
  }
  if (text.empty()) return Fail(Code::kUnavailable, "it prints no version");
  return EscapeLine(text.substr(0, text.find('\n')));
}

}  // namespace

Result<HostProgram> FindHostProgram(const std::string& name, std::string_view remedy,
                                    bool ask_version) {
  const std::string path = Locate(name);
  if (path.empty()) return Fail(Code::kUnavailable, "{} is missing; {}", name, remedy);
  if (!ask_version) return HostProgram{path};
  const Result<std::string> version = ReadVersion(path);
  if (!version) {
    return Fail(Code::kUnavailable, "{} is broken: {}; {}", path, version.error().message, remedy);
  }
  return HostProgram{path, *version};
}

}  // namespace bulkhead
