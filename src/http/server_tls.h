#pragma once

#include <memory>
#include <string>

#include "base/result.h"

struct ssl_ctx_st;

namespace bulkhead::http {

// A certificate chain and its key, for TLS 1.2 and later.
class ServerTls {
 public:
  // Both files are PEM, and may be the same one. The server's certificate comes before those of
  // its issuers. Errors name the file at fault.
  static Result<std::shared_ptr<const ServerTls>> Load(const std::string& cert_path,
                                                       const std::string& key_path);
  ServerTls(const ServerTls&) = delete;
  ServerTls& operator=(const ServerTls&) = delete;
  ~ServerTls();

 private:
  friend class TlsSession;
  explicit ServerTls(ssl_ctx_st* context) : context_(context) {}

  ssl_ctx_st* context_;
};

}  // namespace bulkhead::http
