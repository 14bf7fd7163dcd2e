#include "gate/egress/tls_trust.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "base/escape.h"

namespace bulkhead::egress {
namespace {

Result<TlsTrust> Load(const std::string& ca_file) {
  TlsTrust trust(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  const bool loaded =
      trust && (ca_file.empty() ? SSL_CTX_set_default_verify_paths(trust.get())
                                : SSL_CTX_load_verify_file(trust.get(), ca_file.c_str())) == 1;
  ERR_clear_error();
  if (!loaded) {
    return Fail(Code::kUnavailable, "cannot read PEM certificates from {}",
                ca_file.empty() ? "the host's store" : Quoted(ca_file));
  }
  SSL_CTX_set_verify(trust.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_min_proto_version(trust.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(trust.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
  // Many servers close without saying so. HTTP's own framing shows an answer that was cut short.
  SSL_CTX_set_options(trust.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  return trust;
}

}  // namespace

Result<TlsTrust> LoadTrust(const std::string& ca_file) {
  // Parsing a whole store takes tens of milliseconds, so it is done again only when the file
  // changes.
  struct Loaded {
    std::tuple<ino_t, time_t, long> version;
    TlsTrust trust;
  };
  static std::mutex mutex;
  static std::map<std::string, Loaded> cache;
  struct stat file{};
  if (!ca_file.empty() && stat(ca_file.c_str(), &file) != 0) return Load(ca_file);
  const std::tuple version(file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  const std::scoped_lock lock(mutex);
  Loaded& loaded = cache[ca_file];
  if (!loaded.trust || loaded.version != version) {
    ASSIGN_OR_RETURN(loaded.trust, Load(ca_file));
    loaded.version = version;
  }
  return loaded.trust;
}

}  // namespace bulkhead::egress
