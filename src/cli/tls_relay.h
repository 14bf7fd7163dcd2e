// https by way of the program bulkhead-tls, so that the CLI need not link OpenSSL.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"

namespace bulkhead::cli {

// Why a server was not accepted, ended by a zero. Of fixed size, for use in a signal handler.
using TlsComplaint = std::array<char, 1024>;

class TlsRelay {
 public:
  // For a server that must prove to be `host`.
  static Result<std::shared_ptr<const TlsRelay>> For(const std::string& host);
  TlsRelay(std::vector<std::string> command, std::vector<std::string> variables);
  TlsRelay(const TlsRelay&) = delete;
  TlsRelay& operator=(const TlsRelay&) = delete;

  // Starts a relay on `server` and waits for its handshake. Gives a socket that stands for the
  // server, and whose closing ends the relay. Otherwise gives none, and sets `complaint` or else
  // errno. Async-signal-safe.
  Fd Start(const Fd& server, TlsComplaint& complaint) const;

 private:
  [[noreturn]] void BecomeRelay(int local, int server) const;

  std::vector<std::string> command_;
  std::vector<std::string> variables_;
  std::vector<char*> argv_;
  std::vector<char*> environment_;
};

}  // namespace bulkhead::cli
