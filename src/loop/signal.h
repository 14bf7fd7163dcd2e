#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "loop/task.h"

namespace bulkhead {

constexpr Clock::time_point kNoDeadline = Clock::time_point::max();

// A condition variable for coroutines. Use it on the loop only, and keep it alive while any wait.
class Signal {
 public:
  Signal() = default;
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;

  // Wakes all that wait now. They resume once the caller has yielded to the loop.
  void Notify();

  // Waits for the next Notify. False if the deadline came first.
  Task<bool> Wait(Clock::time_point deadline = kNoDeadline);

  // Checks `ready` now and after each Notify. False if it still fails at the deadline.
  Task<bool> Until(std::function<bool()> ready, Clock::time_point deadline = kNoDeadline);

 private:
  struct Waiter;
  std::vector<std::shared_ptr<Waiter>> waiters_;
};

}  // namespace bulkhead
