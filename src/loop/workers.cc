#include "loop/workers.h"

#include <boost/asio/thread_pool.hpp>

namespace bulkhead {

struct Workers::Threads : asio::thread_pool {
  using thread_pool::thread_pool;
};

Workers::Workers(Executor loop, size_t thread_count)
    : loop_(std::move(loop)), threads_(std::make_unique<Threads>(thread_count)) {}

Workers::~Workers() = default;

Executor Workers::threads() const { return threads_->get_executor(); }

void Workers::Start(Task<> task) {
  ++unfinished_;
  Spawn(loop_, Counted(std::move(task)));
}

Task<> Workers::Counted(Task<> task) {
  co_await std::move(task);
  if (--unfinished_ == 0) finished_.Notify();
}

Task<bool> Workers::Drain(Clock::time_point deadline) {
  return finished_.Until([this] { return unfinished_ == 0; }, deadline);
}

}  // namespace bulkhead
