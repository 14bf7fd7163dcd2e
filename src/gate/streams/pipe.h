#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "loop/task.h"

namespace bulkhead {

// One end of a connection. A read and a write may be under way at once. Keep it alive meanwhile.
class Pipe {
 public:
  virtual ~Pipe() = default;

  // Appends a bounded number of bytes to `buffer`. False once the other end has no more to say.
  virtual Task<Result<bool>> Read(std::string& buffer) = 0;
  virtual Task<Result<>> Write(std::string_view bytes) = 0;
  // We have no more to say.
  virtual void End() = 0;
  // Every read and write fails from now on, those under way too.
  virtual void Cut() = 0;
};

}  // namespace bulkhead
