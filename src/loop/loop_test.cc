#include <gtest/gtest.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <thread>

#include "loop/signal.h"
#include "loop/task.h"

namespace bulkhead {
namespace {

Task<> AwaitFlag(Signal& signal, const bool& flag, Clock::time_point deadline, int& seen) {
  seen = co_await signal.Until([&] { return flag; }, deadline) ? 1 : 0;
}

Task<> RaiseFlag(Signal& signal, bool& flag) {
  signal.Notify();
  co_await Sleep(std::chrono::milliseconds(1));
  flag = true;
  signal.Notify();
}

TEST(SignalTest, WakesWhenReadyAndGivesUpAtTheDeadline) {
  asio::io_context loop;
  Signal signal;
  bool flag = false;
  const bool never = false;
  int patient = -1;
  int hasty = -1;
  Spawn(loop.get_executor(), AwaitFlag(signal, flag, kNoDeadline, patient));
  Spawn(loop.get_executor(),
        AwaitFlag(signal, never, Clock::now() + std::chrono::milliseconds(5), hasty));
  Spawn(loop.get_executor(), RaiseFlag(signal, flag));
  loop.run();
  EXPECT_EQ(patient, 1);
  EXPECT_EQ(hasty, 0);
}

Task<> RecordThreads(Executor threads, std::thread::id& worker, std::thread::id& resumed) {
  worker = co_await Offload(std::move(threads), [] { return std::this_thread::get_id(); });
  resumed = std::this_thread::get_id();
}

TEST(OffloadTest, WorksElsewhereAndResumesOnTheLoop) {
  asio::io_context loop;
  asio::thread_pool threads(1);
  std::thread::id worker;
  std::thread::id resumed;
  Spawn(loop.get_executor(), RecordThreads(threads.get_executor(), worker, resumed));
  loop.run();
  EXPECT_NE(worker, std::this_thread::get_id());
  EXPECT_EQ(resumed, std::this_thread::get_id());
}

}  // namespace
}  // namespace bulkhead
