// The records, as the daemon's event loop uses them.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "loop/task.h"
#include "store/records.h"

namespace bulkhead {

// Use it on the loop only, and destroy it before the loop's io_context.
class Store {
 public:
  using Done = std::function<void(Result<>)>;

  // Blocks while it opens, and perhaps migrates, the database in `folder`.
  static Result<std::unique_ptr<Store>> Open(const Executor& loop, const std::string& folder);
  // Blocks until every queued write is committed. Their `done` is called if the loop runs on.
  ~Store();

  // Queues `work` at once. Works run on one thread in the order of their submission, so they must
  // not touch what the loop may change. Each takes effect whole or not at all, and all that wait
  // share one commit. `done` is called later, on the loop and in the same order, once the write is
  // durable or has failed. The loop does not run out of work before then.
  void Submit(Records::Work work, Done done);
  // Submit, from the moment the task is awaited.
  Task<Result<>> Write(Records::Work work);

  // For point reads, which take microseconds, and for start-up. Sees committed writes only.
  const Records& reader() const { return *reader_; }
  // For longer reads, which run on a thread of their own:
  // co_await store.Read([&](const Records& records) { return records.ListJobs(query); }).
  template <typename Work>
  auto Read(Work work) {
    return Offload(read_thread(),
                   [work = std::move(work), &records = long_reader()] { return work(records); });
  }

 private:
  class Writer;
  struct Lister;

  Store() = default;

  Executor read_thread() const;
  const Records& long_reader() const;

  // The writer closes last, which folds the write-ahead log into the database.
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<Lister> lister_;
  std::unique_ptr<const Records> reader_;
};

}  // namespace bulkhead
