#pragma once

#include <cstddef>
#include <memory>

#include "loop/signal.h"
#include "loop/task.h"

namespace bulkhead {

// Threads for blocking work, and a count of the background tasks that a shutdown must wait for.
class Workers {
 public:
  Workers(Executor loop, size_t thread_count);
  ~Workers();

  const Executor& loop() const { return loop_; }

  // co_await workers.Run([&] { return Import(...); }). See Offload.
  template <typename Work>
  auto Run(Work work) {
    return Offload(threads(), std::move(work));
  }

  // Spawns a task that Drain waits for.
  void Start(Task<> task);
  Task<bool> Drain(Clock::time_point deadline);

 private:
  struct Threads;

  Executor threads() const;
  Task<> Counted(Task<> task);

  Executor loop_;
  std::unique_ptr<Threads> threads_;
  size_t unfinished_ = 0;
  Signal finished_;
};

}  // namespace bulkhead
