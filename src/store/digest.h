// SHA-256, as 64 lower-case hex digits.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace bulkhead {

class Sha256 {
 public:
  Sha256();

  void Update(std::string_view bytes);
  // Ends the computation. The object then starts afresh.
  std::string HexDigest();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string Sha256Hex(std::string_view bytes);

}  // namespace bulkhead
