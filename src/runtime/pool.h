// Sandboxes built ahead, in which no tenant's code has run. Each is handed out once.
#pragma once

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

  // Keeps `size` sandboxes built for the `usual` resources. It must outlive the loop's run.
  Pool(const Executor& loop, Runtime& runtime, size_t size, wire::Resources usual);

  // Never waits: with none ready, the sandbox is still being built.
  Claim Take(const wire::Resources& resources);
  // Destroys those that wait, and builds no more ahead.
  void Close();

  size_t size() const { return size_; }
  size_t CountReady() const;

 private:
  Task<> Refill();
  // Ends once the sandbox has been taken or has failed. Drops it from the pool if it failed.
  Task<> Tend(std::shared_ptr<Sandbox> sandbox);
  bool Holds(const std::shared_ptr<Sandbox>& sandbox) const;

  Executor loop_;
  Runtime& runtime_;
  size_t size_;
  wire::Resources usual_;
  std::deque<std::shared_ptr<Sandbox>> waiting_;  // Oldest first. The last may not be ready.
  Signal shrunk_;
  bool closed_ = false;
};

}  // namespace bulkhead
