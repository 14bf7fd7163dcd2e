#include "oci/digest.h"

#include <array>

#include "base/escape.h"
#include "base/ids.h"

namespace bulkhead::oci {

void Digester::Update(std::string_view bytes) {
  if (bytes.empty()) return;
  sha256_update(&context_, bytes.size(), reinterpret_cast<const uint8_t*>(bytes.data()));
}

std::string Digester::Digest() const {
  sha256_ctx ended = context_;
  std::array<char, SHA256_DIGEST_SIZE> digest{};
  sha256_digest(&ended, digest.size(), reinterpret_cast<uint8_t*>(digest.data()));
  return "sha256:" + Hex({digest.data(), digest.size()});
}

std::string DigestOf(std::string_view bytes) {
  Digester digester;
  digester.Update(bytes);
  return digester.Digest();
}

Result<> CheckDigest(std::string_view subject, std::string_view found, std::string_view expected) {
  if (found == expected) return {};
  return Fail(Code::kInvalid, "{} has the wrong digest: {} instead of {}", subject, found,
              EscapeLine(expected));
}

}  // namespace bulkhead::oci
