// Certificates and keys from PEM files, however an editor saved them. Errors name the file.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"

namespace bulkhead::tls {

struct Free {
  void operator()(BIO* object) const { BIO_free(object); }
  void operator()(EVP_PKEY* object) const { EVP_PKEY_free(object); }
  void operator()(SSL* object) const { SSL_free(object); }
  void operator()(SSL_CTX* object) const { SSL_CTX_free(object); }
  void operator()(X509* object) const { X509_free(object); }
};
template <typename T>
using Owned = std::unique_ptr<T, Free>;

// OpenSSL's words for this thread's earliest error. Forgets all its errors.
std::string TakeReason();

// At least one, in the file's order.
Result<std::vector<Owned<X509>>> ReadCertificates(const std::string& path);
// Refuses an encrypted key rather than ask for its passphrase.
Result<Owned<EVP_PKEY>> ReadKey(const std::string& path);

}  // namespace bulkhead::tls
