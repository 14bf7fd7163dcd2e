// Sandboxes built ahead, in which no tenant's code has run. Each is handed out once.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>

#include "runtime/sandbox.h"

namespace bulkhead {

class Pool {
 public:
  struct Claim {
    std::shared_ptr<Sandbox> sandbox;
    bool pooled = false;  // It was ready and waiting.
  };

  // Stays empty until FillFor or the first Take. It must outlive the loop's run.
  Pool(const Executor& loop, Runtime& runtime, size_t size);

  // From now on keeps `size` sandboxes that suit such a job, in place of any others.
  void FillFor(const Shape& shape);
  // Never waits: with none ready, the sandbox is still being built. The pool turns to another shape
  // once that has been asked for twice in a row.
  Claim Take(const Shape& shape);
  // Destroys those that wait, and builds no more ahead.
  void Close();

  // Keeps no more than so many, whatever its size.
  void Limit(size_t most);

  // Empty while it is not being filled.
  const std::optional<Shape>& shape() const { return shape_; }
  size_t size() const { return shape_ ? std::min(size_, limit_) : 0; }
  size_t CountReady() const;

 private:
  Task<> Refill();
  // Ends once the sandbox has been taken or has failed. Drops it from the pool if it failed.
  Task<> Tend(std::shared_ptr<Sandbox> sandbox);
  void Empty();
  bool Holds(const std::shared_ptr<Sandbox>& sandbox) const;

  Executor loop_;
  Runtime& runtime_;
  size_t size_;
  size_t limit_ = SIZE_MAX;
  // Both are generalised.
  std::optional<Shape> shape_;
  std::optional<Shape> last_asked_;
  std::deque<std::shared_ptr<Sandbox>> waiting_;  // Oldest first. The last may not be ready.
  Signal shrunk_;
  bool closed_ = false;
};

}  // namespace bulkhead
