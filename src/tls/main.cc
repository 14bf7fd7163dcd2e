// bulkhead-tls HOST: TLS for one connection of the CLI, which starts faster without OpenSSL.
// Descriptor 0 is a socket to the CLI, and 1 is connected to the server. The CLI first gets one
// line, which is empty if the server is verified and otherwise says why not.
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "tls/handshake.h"
#include "tls/relay.h"

namespace bulkhead::tls {
namespace {

Result<> Run(const std::string& host, const Fd& local, const Fd& server) {
  RETURN_IF_ERROR(SetNonBlocking(server));
  RETURN_IF_ERROR(SetNonBlocking(local));
  ASSIGN_OR_RETURN(const Owned<SSL> session, Handshake(server, host, local));
  RETURN_IF_ERROR(WriteAll(local, "\n"));
  Relay(session.get(), local);
  return {};
}

bool IsSocket(const Fd& file) {
  const Result<struct stat> status = Stat(file);
  return status && S_ISSOCK(status->st_mode);
}

int Main(int argc, char** argv) {
  const Fd local(STDIN_FILENO);
  const Fd server(STDOUT_FILENO);
  if (argc != 2 || !IsSocket(local) || !IsSocket(server)) {
    fmt::print(stderr, "bulkhead-tls is started by bulkhead, for an https BULKHEAD_URL\n");
    return 2;
  }
  signal(SIGPIPE, SIG_IGN);
  const Result<> relayed = Run(argv[1], local, server);
  if (!relayed) std::ignore = WriteAll(local, relayed.error().message + "\n");
  return relayed ? 0 : 1;
}

}  // namespace
}  // namespace bulkhead::tls

int main(int argc, char** argv) { return bulkhead::tls::Main(argc, argv); }
