#pragma once

#include <memory>

#include "base/fd.h"
#include "loop/task.h"

namespace bulkhead {

// A descriptor that the loop watches. Keep it alive while any wait.
class AsyncFd {
 public:
  // Makes the descriptor non-blocking.
  static Result<AsyncFd> Watch(const Executor& loop, Fd fd);

  AsyncFd();
  AsyncFd(AsyncFd&&) noexcept;
  AsyncFd& operator=(AsyncFd&&) noexcept;
  ~AsyncFd();

  // -1 once closed.
  int get() const;
  explicit operator bool() const { return get() >= 0; }

  // Both are also true at an error or a hang-up, and false once it has been closed.
  Task<bool> Readable();
  Task<bool> Writable();

  void Close();

 private:
  struct Descriptor;
  std::unique_ptr<Descriptor> descriptor_;
};

}  // namespace bulkhead
