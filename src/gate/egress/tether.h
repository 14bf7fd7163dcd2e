#pragma once

#include <memory>
#include <vector>

#include "loop/async_fd.h"
#include "loop/signal.h"

namespace bulkhead::egress {

// Holds every descriptor and wait that one connection has on the host, so that all end at once.
class Tether {
 public:
  using Handle = std::shared_ptr<AsyncFd>;

  explicit Tether(Executor loop) : loop_(std::move(loop)) {}

  Result<Handle> Watch(Fd fd);
  // False if the deadline came first or the descriptor was closed. After a deadline has passed the
  // descriptor stays open until its owner closes it.
  Task<bool> Await(Handle fd, bool writable, Clock::time_point deadline = kNoDeadline);
  Task<> SleepUntil(Clock::time_point time);

  void Cut();
  bool is_cut() const { return cut_; }

 private:
  Executor loop_;
  std::vector<std::weak_ptr<AsyncFd>> watched_;
  Signal was_cut_;
  bool cut_ = false;
};

}  // namespace bulkhead::egress
