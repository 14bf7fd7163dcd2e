#include "http/server_tls.h"

#include <openssl/err.h>

#include <span>

#include "base/escape.h"
#include "tls/pem.h"

namespace bulkhead::http {
namespace {

// For TLS 1.2: forward secrecy and authenticated encryption, which all of 1.3's ciphers have.
constexpr const char* kCiphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

Result<tls::Owned<SSL_CTX>> NewContext() {
  tls::Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1 ||
      SSL_CTX_set_cipher_list(context.get(), kCiphers) != 1) {
    return Fail(Code::kInternal, "cannot set up TLS: {}", tls::TakeReason());
  }
  // No resumption, so there are no sessions to store and no ticket keys to rotate.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE |
                                      SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
  // Otherwise a stream of records without data would keep one read going, and the loop waiting.
  SSL_CTX_clear_mode(context.get(), SSL_MODE_AUTO_RETRY);
  return context;
}

}  // namespace

Result<std::shared_ptr<const ServerTls>> ServerTls::Load(const std::string& cert_path,
                                                         const std::string& key_path) {
  ASSIGN_OR_RETURN(const auto chain, tls::ReadCertificates(cert_path));
  ASSIGN_OR_RETURN(const auto key, tls::ReadKey(key_path));
  if (X509_check_private_key(chain.front().get(), key.get()) != 1) {
    ERR_clear_error();
    return Fail(Code::kInvalid, "the key in {} does not match the first certificate in {}",
                Quoted(key_path), Quoted(cert_path));
  }
  ASSIGN_OR_RETURN(auto context, NewContext());
  bool usable = SSL_CTX_use_certificate(context.get(), chain.front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(context.get(), key.get()) == 1;
  for (const tls::Owned<X509>& issuer : std::span(chain).subspan(1)) {
    usable = usable && SSL_CTX_add1_chain_cert(context.get(), issuer.get()) == 1;
  }
  if (!usable) {
    return Fail(Code::kInvalid, "cannot use the certificates in {}: {}", Quoted(cert_path),
                tls::TakeReason());
  }
  return std::shared_ptr<const ServerTls>(new ServerTls(context.release()));
}

ServerTls::~ServerTls() { SSL_CTX_free(context_); }

}  // namespace bulkhead::http
