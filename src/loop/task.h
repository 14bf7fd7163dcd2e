// Coroutines on the daemon's one event loop.
#pragma once

#include <boost/asio/awaitable.hpp>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/clock.h"

namespace bulkhead {

namespace asio = boost::asio;

template <typename T = void>
using Task = asio::awaitable<T>;
using Executor = asio::any_io_executor;

// Starts a task that nobody awaits. It begins once the caller has yielded to the loop.
// An exception that escapes it is a bug, and leaves through io_context::run.
void Spawn(const Executor& executor, Task<> task);

Task<> Sleep(Clock::duration span);

// Runs `work` on `threads` and resumes on the loop. The caller stays suspended meanwhile, so
// `work` may refer to its locals, but not to anything that the loop may change.
Task<> RunOn(Executor threads, std::function<void()> work);

// RunOn for work that returns a value: co_await Offload(threads, [&] { return Import(...); }).
template <typename Work, typename Value = std::invoke_result_t<Work&>>
Task<Value> Offload(Executor threads, Work work) {
  std::optional<Value> value;
  co_await RunOn(std::move(threads), [&] { value.emplace(work()); });
  co_return std::move(*value);
}

}  // namespace bulkhead
