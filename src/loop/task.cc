#include "loop/task.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace bulkhead {

void Spawn(const Executor& executor, Task<> task) {
  asio::post(executor, [executor, task = std::move(task)]() mutable {
    asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& escaped) {
      if (escaped) std::rethrow_exception(escaped);
    });
  });
}

Task<> Sleep(Clock::duration span) {
  asio::steady_timer timer(co_await asio::this_coro::executor, span);
  co_await timer.async_wait(asio::use_awaitable);
}

Task<> RunOn(Executor threads, std::function<void()> work) {
  Executor loop =
      asio::prefer(co_await asio::this_coro::executor, asio::execution::outstanding_work.tracked);
  co_await asio::async_initiate<const asio::use_awaitable_t<>, void()>(
      [&](auto resume) {
        asio::post(threads, [&work, loop, resume = std::move(resume)]() mutable {
          work();
          asio::post(loop, std::move(resume));
        });
      },
      asio::use_awaitable);
}

}  // namespace bulkhead
