// Checking content against its digest. This uses Nettle, which libarchive and libcurl load anyway:
// OpenSSL would slow every start of the helper, and wants system calls that its filter denies.
#pragma once

#include <nettle/sha2.h>

#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead::oci {

class Digester {
 public:
  Digester() { sha256_init(&context_); }

  void Update(std::string_view bytes);
  // "sha256:..." of the bytes so far.
  std::string Digest() const;

 private:
  sha256_ctx context_{};
};

std::string DigestOf(std::string_view bytes);

// kInvalid, naming `subject` and both digests, unless they are equal.
Result<> CheckDigest(std::string_view subject, std::string_view found, std::string_view expected);

}  // namespace bulkhead::oci
