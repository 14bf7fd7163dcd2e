// bulkhead-sudo: every sandbox's `sudo`. It has no privilege, since no_new_privs and gVisor both
// rule setuid out. It asks the agent, which listens only if the tenant has allow_root.
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstring>
#include <map>
#include <tuple>

#include "base/text.h"
#include "guest/accounts.h"
#include "guest/lineage.h"
#include "wire/packets.h"
#include "wire/sudo_protocol.h"

namespace bulkhead::guest {
namespace {

constexpr const char* kUsage =
    "usage: sudo [-u USER] [-g GROUP] [-i | -s] [-v] [-EHnSk] [NAME=VALUE...] COMMAND [ARG...]";

struct Options {
  std::string user = "root";
  std::string group;
  bool login = false;
  bool shell = false;
  bool validate = false;
  std::vector<std::string> words;
};

Result<Options> ParseOptions(int argc, char** argv) {
  constexpr std::array<option, 10> kLong{{{"user", required_argument, nullptr, 'u'},
                                          {"group", required_argument, nullptr, 'g'},
                                          {"login", no_argument, nullptr, 'i'},
                                          {"shell", no_argument, nullptr, 's'},
                                          {"validate", no_argument, nullptr, 'v'},
                                          {"preserve-env", optional_argument, nullptr, 'E'},
                                          {"set-home", no_argument, nullptr, 'H'},
                                          {"non-interactive", no_argument, nullptr, 'n'},
                                          {"stdin", no_argument, nullptr, 'S'},
                                          {}}};
  Options options;
  // There is no password, and the variables are always kept: they point tools at the gateway.
  for (int flag = 0;
       (flag = getopt_long(argc, argv, "+u:g:p:isvEHnSk", kLong.data(), nullptr)) >= 0;) {
    if (flag == '?') return Fail(Code::kInvalid, kUsage);
    if (flag == 'u') options.user = optarg + (*optarg == '#' ? 1 : 0);
    if (flag == 'g') options.group = std::string(":") + (optarg + (*optarg == '#' ? 1 : 0));
    options.login |= flag == 'i';
    options.shell |= flag == 's';
    options.validate |= flag == 'v' || flag == 'k';
  }
  options.words.assign(argv + optind, argv + argc);
  return options;
}

Result<wire::Exec> Plan(const Options& options) {
  const Result<wire::Identity> user = Identify(options.user + options.group);
  if (!user) return Fail(Code::kInvalid, "unknown user or group {}{}", options.user, options.group);
  std::map<std::string, std::string> variables;
  const auto assign = [&](std::string_view pair) {
    variables[std::string(pair.substr(0, pair.find('=')))] = pair.substr(pair.find('=') + 1);
  };
  for (char** pair = environ; *pair != nullptr; ++pair) assign(*pair);
  variables["HOME"] = user->home;
  variables["USER"] = variables["LOGNAME"] = user->name;
  variables["SUDO_USER"] = UserName(getuid());
  variables["SUDO_UID"] = std::to_string(getuid());
  variables["SUDO_GID"] = std::to_string(getgid());
  variables["PATH"] += ":/usr/local/sbin:/usr/sbin:/sbin";

  auto command = options.words.begin();
  for (; command != options.words.end() && command->contains('=') && !command->starts_with('/');
       ++command) {
    assign(*command);
  }
  std::array<char, PATH_MAX> here{};
  const std::optional<uint32_t> lineage = OwnLineage();
  wire::Exec exec{.process = lineage.value_or(0),
                  .workdir = getcwd(here.data(), here.size()) != nullptr ? here.data() : "/",
                  .uid = user->uid,
                  .gid = user->gid,
                  .groups = user->groups,
                  .tracked = lineage.has_value()};
  if (options.login && access(user->home.c_str(), F_OK) == 0) exec.workdir = user->home;
  if (options.login || options.shell) {
    exec.arguments = {access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh"};
    if (options.login) exec.arguments.emplace_back("-l");
    if (command != options.words.end())
      exec.arguments.insert(exec.arguments.end(), {"-c", "\"$@\"", "sudo"});
  }
  exec.arguments.insert(exec.arguments.end(), command, options.words.end());
  if (exec.arguments.empty()) return Fail(Code::kInvalid, kUsage);
  exec.variables.reserve(variables.size());
  for (const auto& [name, value] : variables)
    exec.variables.push_back(fmt::format("{}={}", name, value));
  return exec;
}

// The command is in a session of its own, so our terminal's signals reach it only through us.
Result<wire::Exited> Relay(const Fd& agent, const wire::Exec& exec) {
  sigset_t relayed;
  sigemptyset(&relayed);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH})
    sigaddset(&relayed, number);
  sigprocmask(SIG_BLOCK, &relayed, nullptr);
  ASSIGN_OR_RETURN(const Fd signals,
                   Own(signalfd(-1, &relayed, SFD_CLOEXEC), "cannot watch signals"));
  ASSIGN_OR_RETURN(const Fd request, Own(memfd_create("sudo", MFD_CLOEXEC), "cannot make a file"));
  RETURN_IF_ERROR(WriteAll(request, wire::Encode(exec)));
  RETURN_IF_ERROR(wire::Send(agent.get(), wire::Kill{}, {0, 1, 2, request.get()}));
  while (true) {
    std::array<pollfd, 2> watched{
        {{.fd = agent.get(), .events = POLLIN}, {.fd = signals.get(), .events = POLLIN}}};
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) break;
    signalfd_siginfo got{};
    if (watched[1].revents == 0 || read(signals.get(), &got, sizeof got) <= 0) continue;
    std::ignore = wire::Send(agent.get(), wire::Kill{0, static_cast<uint8_t>(got.ssi_signo)});
  }
  ASSIGN_OR_RETURN(const auto answer, wire::Receive<wire::Exited>(agent.get()));
  if (!answer) return Fail(Code::kUnavailable, "the sandbox's agent gave no answer");
  return answer->message;
}

Result<int> Run(int argc, char** argv) {
  ASSIGN_OR_RETURN(const Options options, ParseOptions(argc, argv));
  // Or the socket could take the place of one of them.
  while (fcntl(0, F_GETFD) < 0 || fcntl(1, F_GETFD) < 0 || fcntl(2, F_GETFD) < 0) {
    RETURN_IF_ERROR(Checked(open("/dev/null", O_RDWR | O_CLOEXEC), "cannot open /dev/null"));
  }
  ASSIGN_OR_RETURN(const Fd agent,
                   Own(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "cannot open a socket"));
  const wire::SudoAddress address;
  if (connect(agent.get(), address.get(), address.size()) != 0) {
    return Fail(Code::kForbidden,
                "root in a sandbox needs allow_root in the tenant's policy, and a daemon that runs "
                "as root");
  }
  if (options.validate && options.words.empty()) return 0;
  ASSIGN_OR_RETURN(const wire::Exec exec, Plan(options));
  ASSIGN_OR_RETURN(const wire::Exited exited, Relay(agent, exec));
  if (exited.failed_at == wire::StartStage::kStarted)
    return exited.signal != 0 ? 128 + exited.signal : exited.code;
  const bool is_folder = exited.failed_at == wire::StartStage::kWorkdir;
  if (!is_folder && exited.system_error == ENOENT)
    return Fail(Code::kNotFound, "{}: command not found", exec.arguments[0]);
  return SystemFailure(exited.system_error, is_folder ? exec.workdir : exec.arguments[0]);
}

}  // namespace
}  // namespace bulkhead::guest

int main(int argc, char** argv) {
  const bulkhead::Result<int> status = bulkhead::guest::Run(argc, argv);
  if (status) return *status;
  fmt::print(stderr, "sudo: {}\n", status.error().message);
  return 1;
}
