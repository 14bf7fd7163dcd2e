#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct z_stream_s;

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
  std::unique_ptr<z_stream_s> stream_;
  std::string output_;
  bool complete_ = false;
};

}  // namespace bulkhead::api::e2b
