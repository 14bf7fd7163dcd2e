#include "store/store.h"

#include <gmock/gmock.h>

#include <boost/asio/io_context.hpp>
#include <future>

#include "base/testing.h"

namespace bulkhead {
namespace {

using ::testing::ElementsAre;

const TenantId acme{"acme"};

Records::Work Insert(const std::string& id) {
  return [id](Records& records) {
    return records.InsertJob({.tenant = acme, .id = {id}, .progress = {.summary = id}}, {});
  };
}

class StoreTest : public ::testing::Test {
 public:
  Task<> WriteThenList() {
    Must(co_await store->Write(Insert("a")));
    EXPECT_TRUE(Must(store->reader().GetJob(acme, {"a"})));
    EXPECT_EQ((co_await store->Write(Insert("a"))).error().code, Code::kConflict);
    seen = Must(co_await store->Read([](const Records& records) {
             return records.ListJobs({.tenant = acme});
           })).summaries;
  }
  Store::Done Note(const std::string& name) {
    return [this, name](const Result<>& result) { seen.push_back(result ? name : "failed"); };
  }

  TempDir folder;
  asio::io_context loop;
  std::unique_ptr<Store> store = Must(Store::Open(loop.get_executor(), folder.path()));
  std::vector<std::string> seen;
};

TEST_F(StoreTest, AWriteIsVisibleOnceItReturns) {
  Spawn(loop.get_executor(), WriteThenList());
  loop.run();
  EXPECT_THAT(seen, ElementsAre("a"));
}

TEST_F(StoreTest, WritesThatWaitShareACommitAndFinishInOrder) {
  std::promise<void> started;
  std::promise<void> released;
  store->Submit(
      [&](Records& records) {
        started.set_value();
        released.get_future().wait();
        return Insert("first")(records);
      },
      Note("first"));
  started.get_future().wait();

  const auto outsider = Must(Records::OpenReader(folder.path()));
  store->Submit(Insert("second"), Note("second"));
  store->Submit(Insert("second"), Note("again"));
  store->Submit(
      [&](Records& records) {
        EXPECT_TRUE(Must(outsider->GetJob(acme, {"first"})));
        EXPECT_FALSE(Must(outsider->GetJob(acme, {"second"})));
        EXPECT_TRUE(Must(records.GetJob(acme, {"second"})));
        return Result<>();
      },
      Note("last"));
  released.set_value();
  loop.run();
  EXPECT_THAT(seen, ElementsAre("first", "second", "failed", "last"));
}

TEST_F(StoreTest, DestructionFinishesQueuedWrites) {
  for (int i = 0; i < 50; ++i) store->Submit(Insert(std::to_string(i)), Note("done"));
  store.reset();
  EXPECT_THAT(Must(folder.dir().List()), ElementsAre("bulkhead.db"));
  EXPECT_EQ(Must(Must(Records::OpenWriter(folder.path()))->ListUnfinishedJobs()).size(), 50);
  loop.run();
  EXPECT_EQ(seen, std::vector<std::string>(50, "done"));
}

}  // namespace
}  // namespace bulkhead
