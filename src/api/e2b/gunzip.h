#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead::api::e2b {

// Decodes gzip, of one member or several, in bounded memory.
class Gunzip {
 public:
  Gunzip();
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip();

  // The bytes must stay until Next has given nothing.
  void Feed(std::string_view bytes);
  // Valid until the next call. Empty when it needs more.
  Result<std::string_view> Next();
  bool is_complete() const { return complete_; }

 private:
  z_stream stream_{};
  std::string output_;
  bool complete_ = false;
};

}  // namespace bulkhead::api::e2b
