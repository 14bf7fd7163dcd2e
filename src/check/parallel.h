#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "base/result.h"

namespace bulkhead::check {

// Calls `work` with each number below `count`, each on a thread of its own, and waits for them all.
inline Result<> InParallel(size_t count, const std::function<Result<>(size_t)>& work) {
  std::vector<Result<>> results(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) threads.emplace_back([&, i] { results[i] = work(i); });
  for (std::thread& thread : threads) thread.join();
  for (const Result<>& result : results) RETURN_IF_ERROR(result);
  return {};
}

}  // namespace bulkhead::check
