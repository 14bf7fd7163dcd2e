#include "loop/signal.h"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace bulkhead {

struct Signal::Waiter {
  Waiter(const Executor& executor, Clock::time_point deadline) : timer(executor, deadline) {}
  asio::steady_timer timer;
  bool notified = false;
};

void Signal::Notify() {
  for (const auto& waiter : std::exchange(waiters_, {})) {
    waiter->notified = true;
    waiter->timer.cancel();
  }
}

Task<bool> Signal::Wait(Clock::time_point deadline) {
  const auto waiter = std::make_shared<Waiter>(co_await asio::this_coro::executor, deadline);
  waiters_.push_back(waiter);
  boost::system::error_code woken_early;
  co_await waiter->timer.async_wait(asio::redirect_error(asio::use_awaitable, woken_early));
  if (!waiter->notified) std::erase(waiters_, waiter);
  co_return waiter->notified;
}

Task<bool> Signal::Until(std::function<bool()> ready, Clock::time_point deadline) {
  while (!ready()) {
    // A stream of notifications must not put the deadline off.
    if (Clock::now() >= deadline) co_return false;
    co_await Wait(deadline);
  }
  co_return true;
}

}  // namespace bulkhead
