#include "http/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>

namespace bulkhead::http {
namespace {

int SocketOf(BIO* transport) { return *static_cast<const int*>(BIO_get_data(transport)); }

int ReceiveRecords(BIO* transport, char* buffer, int size) {
  BIO_clear_retry_flags(transport);
  const ssize_t got = recv(SocketOf(transport), buffer, static_cast<size_t>(size), MSG_DONTWAIT);
  if (got < 0 && errno == EAGAIN) BIO_set_retry_read(transport);
  return static_cast<int>(got);
}

int SendRecords(BIO* transport, const char* bytes, int size) {
  BIO_clear_retry_flags(transport);
  const ssize_t sent =
      send(SocketOf(transport), bytes, static_cast<size_t>(size), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) BIO_set_retry_write(transport);
  return static_cast<int>(sent);
}

long Control(BIO* /*transport*/, int command, long /*number*/, void* /*pointer*/) {
  return command == BIO_CTRL_FLUSH ? 1 : 0;
}

// OpenSSL's own socket transport would raise SIGPIPE.
const BIO_METHOD* QuietSocket() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "quiet socket");
    CHECK(made != nullptr);
    BIO_meth_set_read(made, ReceiveRecords);
    BIO_meth_set_write(made, SendRecords);
    BIO_meth_set_ctrl(made, Control);
    return made;
  }();
  return method;
}

}  // namespace

std::unique_ptr<TlsSession> TlsSession::Create(const ServerTls& tls, int socket) {
  std::unique_ptr<TlsSession> self(new TlsSession(socket));
  self->session_ = SSL_new(tls.context_);
  BIO* transport = self->session_ ? BIO_new(QuietSocket()) : nullptr;
  if (!transport) return nullptr;
  BIO_set_data(transport, &self->socket_);
  BIO_set_init(transport, 1);
  SSL_set_bio(self->session_, transport, transport);
  SSL_set_accept_state(self->session_);
  return self;
}

TlsSession::~TlsSession() { SSL_free(session_); }

Transfer TlsSession::Read(std::span<char> buffer) {
  // Each call gives one record at most.
  size_t filled = 0;
  Transfer last;
  while (!failed_ && filled < buffer.size()) {
    size_t got = 0;
    ERR_clear_error();
    const int returned = SSL_read_ex(session_, &buffer[filled], buffer.size() - filled, &got);
    last = Outcome(returned, got);
    if (last.state != Transfer::State::kMoved) break;
    filled += got;
  }
  return filled > 0 ? Transfer{Transfer::State::kMoved, filled} : last;
}

Transfer TlsSession::Write(std::span<const std::string_view> pieces) {
  // A write would go on with an unfinished handshake, whose time is up.
  if (failed_ || !established_) return {};
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  size_t size = 0;
  for (const std::string_view piece : pieces) {
    size += piece.copy(record.data() + size, record.size() - size);
  }
  size_t sent = 0;
  ERR_clear_error();
  const int returned = SSL_write_ex(session_, record.data(), size, &sent);
  return Outcome(returned, sent);
}

bool TlsSession::HasPendingInput() const { return SSL_pending(session_) > 0; }

void TlsSession::SayFarewell() {
  if (established_ && !failed_) SSL_shutdown(session_);
  ERR_clear_error();
}

Transfer TlsSession::Outcome(int returned, size_t bytes) {
  established_ = established_ || SSL_is_init_finished(session_) == 1;
  switch (SSL_get_error(session_, returned)) {
    case SSL_ERROR_NONE:
      return {Transfer::State::kMoved, bytes};
    case SSL_ERROR_WANT_READ:
      return {Transfer::State::kWantsRead};
    case SSL_ERROR_WANT_WRITE:
      return {Transfer::State::kWantsWrite};
    case SSL_ERROR_ZERO_RETURN:
      return {};
    default:
      failed_ = true;
      ERR_clear_error();
      return {};
  }
}

}  // namespace bulkhead::http
