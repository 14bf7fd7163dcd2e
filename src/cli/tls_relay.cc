#include "cli/tls_relay.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "base/self.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/text.h"

namespace bulkhead::cli {
namespace {

// Reads the relay's first line and not a byte more. True if it is empty.
bool AwaitHandshake(const Fd& relay, TlsComplaint& complaint) {
  for (size_t size = 0; size + 1 < complaint.size(); ++size) {
    char letter = 0;
    if (TEMP_FAILURE_RETRY(read(relay.get(), &letter, 1)) != 1) break;
    if (letter == '\n') return size == 0;
    complaint[size] = letter;
  }
  constexpr std::string_view kSilent = "bulkhead-tls did not run; build or install Bulkhead again";
  if (complaint[0] == '\0') kSilent.copy(complaint.data(), kSilent.size());
  return false;
}

}  // namespace

Result<std::shared_ptr<const TlsRelay>> TlsRelay::For(const std::string& host) {
  ASSIGN_OR_RETURN(std::string program, SiblingProgram("bulkhead-tls"));
  std::vector<std::string> variables;
  for (const char* name : {"BULKHEAD_CA_FILE", "SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (const std::string_view value = Variable(name); !value.empty()) {
      variables.push_back(fmt::format("{}={}", name, value));
    }
  }
  return std::make_shared<const TlsRelay>(std::vector{std::move(program), host},
                                          std::move(variables));
}

TlsRelay::TlsRelay(std::vector<std::string> command, std::vector<std::string> variables)
    : command_(std::move(command)),
      variables_(std::move(variables)),
      argv_(ExecList(command_)),
      environment_(ExecList(variables_)) {}

// Its own session keeps the terminal's Ctrl-C from the relay, which must carry the job's last
// words. The second fork drops a signal that came before that, and leaves the CLI nothing to reap.
// Both descriptors are above 2.
void TlsRelay::BecomeRelay(int local, int server) const {
  if (setsid() < 0 || _Fork() != 0) _exit(0);
  ResetSignals();
  const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (dup2(local, 0) == 0 && dup2(server, 1) == 1 && dup2(null, 2) == 2) {
    close_range(3, UINT_MAX, 0);
    execve(argv_[0], argv_.data(), environment_.data());
  }
  _exit(1);
}

Fd TlsRelay::Start(const Fd& server, TlsComplaint& complaint) const {
  complaint = {};
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  Fd ours(ends[0]);
  Fd theirs(ends[1]);

  // The CLI's handlers must not run in the child. Unlike fork, _Fork takes no locks.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const pid_t child = _Fork();
  if (child == 0) BecomeRelay(theirs.get(), server.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child < 0) return {};
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  theirs.Reset();
  return AwaitHandshake(ours, complaint) ? std::move(ours) : Fd();
}

}  // namespace bulkhead::cli
