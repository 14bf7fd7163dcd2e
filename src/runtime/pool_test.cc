#include "runtime/pool.h"

#include <gtest/gtest.h>

#include <boost/asio/io_context.hpp>
#include <set>

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

struct FakeSandbox final : Sandbox {
  Signal& changed() override { return signal; }
  bool ready() const override { return is_ready; }
  std::optional<Error> failure() const override { return error; }
  bool stopped() const override { return is_stopped; }
  const wire::Meter& meter() const override { return reading; }
  Task<Result<>> Attach(wire::Attach /*job*/) override { co_return Result<>(); }
  const std::shared_ptr<GuestLink>& guest() const override { return link; }
  Task<Result<>> Measure() override { co_return Result<>(); }
  Task<Result<>> Collect(wire::Collect /*wanted*/) override { co_return Result<>(); }
  Task<Result<const Remains*>> OpenRemains() override { co_return nullptr; }
  bool out_of_memory() const override { return false; }
  uint64_t oom_kills() const override { return 0; }
  Task<Result<wire::Gauges>> Freeze(bool /*flush*/) override { return Gauge(); }
  Task<Result<>> Thaw() override { return Measure(); }
  Task<Result<const Remains*>> FreezeAndOpen(wire::Collect /*wanted*/) override {
    return OpenRemains();
  }
  Task<Result<wire::Gauges>> Gauge() override { co_return wire::Gauges(); }
  void Rest() override { resting = true; }
  void Stop() override {
    is_stopped = true;
    signal.Notify();
  }

  Signal signal;
  bool is_ready = false;
  bool is_stopped = false;
  bool resting = false;
  std::optional<Error> error;
  wire::Meter reading;
  std::shared_ptr<GuestLink> link;
};

struct FakeRuntime final : Runtime {
  std::shared_ptr<Sandbox> Start(const Shape& /*shape*/) override {
    const auto sandbox = started.emplace_back(std::make_shared<FakeSandbox>());
    sandbox->is_ready = !broken;
    if (broken) sandbox->error = Error{Code::kInternal, "broken"};
    return sandbox;
  }
  Shape Generalise(const Shape& shape) const override { return {.image = shape.image}; }
  uint64_t Overhead(const wire::Resources& /*resources*/) const override { return 0; }
  json::object record() const override { return {}; }

  std::vector<std::shared_ptr<FakeSandbox>> started;
  bool broken = false;
};

class PoolTest : public testing::Test {
 protected:
  void RunUntilFull(const Pool& pool) {
    while (pool.CountReady() < pool.size()) ASSERT_GT(loop_.run_one_for(30s), 0);
    loop_.poll();
  }

  asio::io_context loop_;
  FakeRuntime runtime_;
};

TEST_F(PoolTest, HandsEachSandboxOutOnceAndRefills) {
  Pool pool(loop_.get_executor(), runtime_, 2);
  pool.FillFor({});
  RunUntilFull(pool);
  std::set<std::shared_ptr<Sandbox>> taken;
  for (const bool pooled : {true, true, false}) {
    const Pool::Claim claim = pool.Take({});
    EXPECT_EQ(claim.pooled, pooled);
    EXPECT_TRUE(taken.insert(claim.sandbox).second);
  }
  RunUntilFull(pool);
  EXPECT_EQ(runtime_.started.size(), 5);
}

TEST_F(PoolTest, PassesOverAndReplacesASandboxThatDiedWhileWaiting) {
  Pool pool(loop_.get_executor(), runtime_, 2);
  pool.FillFor({});
  RunUntilFull(pool);
  runtime_.started[0]->error = Error{Code::kUnavailable, "died"};
  EXPECT_EQ(pool.Take({}).sandbox, runtime_.started[1]);

  RunUntilFull(pool);
  runtime_.started[2]->error = Error{Code::kUnavailable, "died"};
  runtime_.started[2]->signal.Notify();
  RunUntilFull(pool);
  EXPECT_TRUE(runtime_.started[2]->is_stopped);
}

TEST_F(PoolTest, WaitsForAFirstJobAndTurnsToAShapeThatIsRepeated) {
  Pool pool(loop_.get_executor(), runtime_, 1);
  loop_.poll();
  EXPECT_TRUE(runtime_.started.empty());
  const auto is_pooled = [&](const char* image) {
    const bool pooled = pool.Take({.image = image}).pooled;
    RunUntilFull(pool);
    return pooled;
  };
  EXPECT_FALSE(is_pooled("a"));
  EXPECT_TRUE(runtime_.started.back()->resting);
  EXPECT_FALSE(is_pooled("b"));
  EXPECT_TRUE(is_pooled("a"));
  EXPECT_FALSE(is_pooled("b"));
  EXPECT_FALSE(is_pooled("b"));
  EXPECT_TRUE(is_pooled("b"));
}

TEST_F(PoolTest, PausesAfterAFailedStart) {
  runtime_.broken = true;
  Pool pool(loop_.get_executor(), runtime_, 2);
  pool.FillFor({});
  while (runtime_.started.empty() || !runtime_.started[0]->is_stopped) loop_.run_one();
  EXPECT_EQ(runtime_.started.size(), 1);
  runtime_.broken = false;
  RunUntilFull(pool);
}

TEST_F(PoolTest, StopsWhatWaitsWhenClosed) {
  Pool pool(loop_.get_executor(), runtime_, 2);
  pool.FillFor({});
  RunUntilFull(pool);
  const Pool::Claim claim = pool.Take({});
  pool.Close();
  loop_.run();
  EXPECT_FALSE(claim.sandbox->stopped());
  EXPECT_TRUE(runtime_.started[1]->is_stopped);
  EXPECT_EQ(runtime_.started.size(), 2);
}

}  // namespace
}  // namespace bulkhead
