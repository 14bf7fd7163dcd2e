// Where a server listens, and connecting to it.
#pragma once

#include <sys/socket.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/dir.h"
#include "cli/tls_relay.h"

namespace bulkhead::cli {

struct Address {
  sockaddr_storage storage{};
  socklen_t length = 0;
  std::shared_ptr<Dir> folder;          // Through which a socket with a very long path is reached.
  std::shared_ptr<const TlsRelay> tls;  // For https.
};

// Either `socket_path` or `host` is set.
struct Endpoint {
  std::string socket_path;
  std::string host;
  std::string port;
  bool tls = false;
  std::string authority = "localhost";  // For the Host header.
  std::string prefix;                   // Before every route, with no slash at its end.
};

// http://HOST[:PORT][/PREFIX], the same with https, or unix:///PATH.
Result<Endpoint> ParseUrl(std::string_view url);

// The addresses to try, in order.
Result<std::vector<Address>> Resolve(const Endpoint& endpoint);

// A connected socket, or -1 with errno set, or with `complaint` set if TLS failed.
// Async-signal-safe.
int Dial(const Address& address, TlsComplaint& complaint);
int Dial(const Address& address);

}  // namespace bulkhead::cli
