#include "tls/handshake.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <array>
#include <cstdlib>

#include "base/clock.h"
#include "base/escape.h"

namespace bulkhead::tls {
namespace {

constexpr std::chrono::seconds kTimeout(15);

Failure CannotStart() { return Fail(Code::kInternal, "cannot start TLS: {}", TakeReason()); }

Result<> LoadAuthorities(SSL_CTX* context) {
  for (const char* variable : {"BULKHEAD_CA_FILE", "SSL_CERT_FILE"}) {
    const char* path = std::getenv(variable);
    if (!path || *path == '\0') continue;
    const auto authorities = ReadCertificates(path);
    if (!authorities) return Within(variable, authorities.error());
    for (const Owned<X509>& authority : *authorities) {
      if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) != 1) {
        return CannotStart();
      }
    }
    return {};
  }
  if (SSL_CTX_set_default_verify_paths(context) != 1) return CannotStart();
  return {};
}

bool ExpectHost(SSL* session, std::string host) {
  X509_VERIFY_PARAM* checks = SSL_get0_param(session);
  // Whatever the user trusts is enough, be it an intermediate or the server's own certificate.
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  if (X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str()) == 1) return true;
  if (host.ends_with('.')) host.pop_back();
  // To OpenSSL these would mean any name, and any name below a domain.
  if (host.empty() || host.starts_with('.')) return false;
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return X509_VERIFY_PARAM_set1_host(checks, host.data(), host.size()) == 1 &&
         SSL_set_tlsext_host_name(session, host.c_str()) == 1;
}

Failure Explain(const SSL* session, const std::string& host) {
  switch (const long verdict = SSL_get_verify_result(session)) {
    case X509_V_OK:
      break;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return Fail(Code::kInvalid, "the server's certificate is not for {}", Quoted(host));
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      return Fail(Code::kInvalid,
                  "the server's certificate is not from a trusted authority; set BULKHEAD_CA_FILE "
                  "to that authority's certificate");
    default:
      return Fail(Code::kInvalid, "the server's certificate is not valid: {}",
                  X509_verify_cert_error_string(verdict));
  }
  const int reason = ERR_GET_REASON(ERR_peek_error());
  if (reason == SSL_R_WRONG_VERSION_NUMBER) {
    return Fail(Code::kInvalid, "the server does not speak TLS on this port");
  }
  if (reason == 0 || reason == SSL_R_UNEXPECTED_EOF_WHILE_READING) {
    return Fail(Code::kUnavailable, "the server closed the connection during the TLS handshake");
  }
  return Fail(Code::kInvalid, "the TLS handshake failed: {}", TakeReason());
}

}  // namespace

Result<Owned<SSL>> Handshake(const Fd& server, const std::string& host, const Fd& local) {
  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1) {
    return CannotStart();
  }
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  RETURN_IF_ERROR(LoadAuthorities(context.get()));
  Owned<SSL> session(SSL_new(context.get()));
  if (!session || SSL_set_fd(session.get(), server.get()) != 1) return CannotStart();
  if (!ExpectHost(session.get(), host)) {
    return Fail(Code::kInvalid, "{} cannot be the name in a certificate", Quoted(host));
  }

  for (const Clock::time_point deadline = Clock::now() + kTimeout; Clock::now() < deadline;) {
    ERR_clear_error();
    const int state = SSL_get_error(session.get(), SSL_connect(session.get()));
    if (state == SSL_ERROR_NONE) return session;
    if (state != SSL_ERROR_WANT_READ && state != SSL_ERROR_WANT_WRITE) {
      return Explain(session.get(), host);
    }
    const short wanted = state == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    std::array<pollfd, 2> sockets{{{.fd = server.get(), .events = wanted}, {.fd = local.get()}}};
    poll(sockets.data(), sockets.size(), 1000);
    if (sockets[1].revents != 0) return Fail(Code::kCancelled, "the client has gone");
  }
  return Fail(Code::kTimedOut, "the server did not finish the TLS handshake within {} seconds",
              kTimeout.count());
}

}  // namespace bulkhead::tls
