#include "store/store.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/log.h"

namespace bulkhead {
namespace {

// Longer than a short job, so that upkeep does not fall between its two commits.
constexpr auto kQuietBeforeUpkeep = std::chrono::milliseconds(30);

}  // namespace

class Store::Writer {
 public:
  Writer(Executor loop, std::unique_ptr<Records> records)
      : loop_(std::move(loop)), records_(std::move(records)), thread_([this] { Run(); }) {}

  ~Writer() {
    {
      const std::scoped_lock lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

  void Submit(Records::Work work, Done done) {
    {
      const std::scoped_lock lock(mutex_);
      if (queued_.works.empty()) {
        queued_.busy_loop = asio::prefer(loop_, asio::execution::outstanding_work.tracked);
      }
      queued_.works.push_back(std::move(work));
      queued_.dones.push_back(std::move(done));
    }
    changed_.notify_one();
  }

 private:
  struct Batch {
    std::vector<Records::Work> works;
    std::vector<Done> dones;
    Executor busy_loop;  // Keeps the loop from running out of work.
  };

  void Run() {
    const auto has_news = [this] { return stopping_ || !queued_.works.empty(); };
    while (true) {
      std::unique_lock lock(mutex_);
      if (records_->WantsUpkeep() && !changed_.wait_for(lock, kQuietBeforeUpkeep, has_news)) {
        lock.unlock();
        LogIfError(records_->DoUpkeep());
        lock.lock();
      }
      changed_.wait(lock, has_news);
      if (queued_.works.empty()) return;
      Batch batch = std::exchange(queued_, {});
      lock.unlock();
      Commit(std::move(batch));
    }
  }

  void Commit(Batch batch) {
    std::vector<Result<>> results = records_->Commit(batch.works);
    // The works go back too, so that what they captured is destroyed on the loop.
    asio::post(loop_, [batch = std::move(batch), results = std::move(results)]() mutable {
      for (size_t i = 0; i < results.size(); ++i) batch.dones[i](std::move(results[i]));
    });
  }

  Executor loop_;
  std::unique_ptr<Records> records_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Batch queued_;
  bool stopping_ = false;
  std::thread thread_;
};

struct Store::Lister {
  explicit Lister(std::unique_ptr<const Records> opened) : records(std::move(opened)) {}
  // The pool's own destructor would drop the lists that wait, and their tasks with them.
  ~Lister() { thread.join(); }

  std::unique_ptr<const Records> records;
  asio::thread_pool thread{1};
};

Result<std::unique_ptr<Store>> Store::Open(const Executor& loop, const std::string& folder) {
  std::unique_ptr<Store> store(new Store);
  ASSIGN_OR_RETURN(auto for_writes, Records::OpenWriter(folder));
  ASSIGN_OR_RETURN(auto for_lists, Records::OpenReader(folder));
  ASSIGN_OR_RETURN(store->reader_, Records::OpenReader(folder));
  store->writer_ = std::make_unique<Writer>(loop, std::move(for_writes));
  store->lister_ = std::make_unique<Lister>(std::move(for_lists));
  return store;
}

Store::~Store() = default;

void Store::Submit(Records::Work work, Done done) {
  writer_->Submit(std::move(work), std::move(done));
}

Task<Result<>> Store::Write(Records::Work work) {
  co_return co_await asio::async_initiate<const asio::use_awaitable_t<>, void(Result<>)>(
      [&](auto resume) {
        // Done must be copyable, which a coroutine's handler is not.
        Submit(std::move(work), [shared = std::make_shared<decltype(resume)>(std::move(resume))](
                                    Result<> result) { (*shared)(std::move(result)); });
      },
      asio::use_awaitable);
}

Executor Store::read_thread() const { return lister_->thread.get_executor(); }

const Records& Store::long_reader() const { return *lister_->records; }

}  // namespace bulkhead
