#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "http/server_tls.h"

struct ssl_st;

namespace bulkhead::http {

// What came of one try to read or write without blocking.
struct Transfer {
  enum class State : uint8_t { kMoved, kWantsRead, kWantsWrite, kEnded };
  State state = State::kEnded;
  size_t bytes = 0;
};

// The server's side of TLS on a socket that it borrows. It never blocks, and needs nothing more of
// the ServerTls once it is made. The first reads do the handshake.
class TlsSession {
 public:
  // Null if memory ran out.
  static std::unique_ptr<TlsSession> Create(const ServerTls& tls, int socket);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  Transfer Read(std::span<char> buffer);
  // Writes from the start of `pieces`. After a wait it must be offered the same bytes again.
  Transfer Write(std::span<const std::string_view> pieces);
  // Whether it holds bytes to read that the kernel no longer knows of.
  bool HasPendingInput() const;
  // Tells the client that nothing was cut off, if the socket has room for that.
  void SayFarewell();

 private:
  explicit TlsSession(int socket) : socket_(socket) {}
  Transfer Outcome(int returned, size_t bytes);

  int socket_;
  ssl_st* session_ = nullptr;
  bool established_ = false;
  bool failed_ = false;
};

}  // namespace bulkhead::http
