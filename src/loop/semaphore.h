#pragma once

#include <cstddef>
#include <memory>

#include "loop/signal.h"

namespace bulkhead {

// Lets so many coroutines past at once. It must outlive its permits.
class Semaphore {
 public:
  struct GiveBack {
    void operator()(Semaphore* semaphore) const {
      ++semaphore->free_;
      semaphore->freed_.Notify();
    }
  };
  using Permit = std::unique_ptr<Semaphore, GiveBack>;

  explicit Semaphore(size_t count) : free_(count) {}

  Task<Permit> Acquire() {
    while (free_ == 0) co_await freed_.Wait();
    --free_;
    co_return Permit(this);
  }

 private:
  size_t free_;
  Signal freed_;
};

}  // namespace bulkhead
