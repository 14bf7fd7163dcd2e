#include "store/write_ahead_log.h"

#include <sqlite3.h>

#include <array>

#include "base/escape.h"

namespace bulkhead {
namespace {

constexpr int kPageBytes = 4096;
constexpr int kAllocatedBytes = 512 * kPageBytes;
constexpr int kCheckpointWhenQuiet = 256;  // Pages in the log.
constexpr int kCheckpointAtOnce = 480;

}  // namespace

Result<std::unique_ptr<WriteAheadLog>> WriteAheadLog::Start(Database& database) {
  ASSIGN_OR_RETURN(const auto mode, database.One(FirstText, "PRAGMA journal_mode = WAL"));
  if (mode != "wal") {
    return Fail(Code::kUnavailable,
                "the filesystem of {} cannot hold a write-ahead log; choose a local state folder",
                Quoted(database.path()));
  }
  // The limit gives back the space of an unusually large transaction. The read opens the log.
  RETURN_IF_ERROR(database.RunScript(
      fmt::format("PRAGMA journal_size_limit = {}; PRAGMA user_version", kAllocatedBytes)));
  std::unique_ptr<WriteAheadLog> log(new WriteAheadLog(database));
  // The hook takes the place of SQLite's own checkpoints, which run inside a commit.
  sqlite3_wal_hook(
      database.handle(),
      [](void* pages, sqlite3*, const char*, int count) {
        *static_cast<int*>(pages) = count;
        return SQLITE_OK;
      },
      &log->pages_);
  return log;
}

WriteAheadLog::~WriteAheadLog() { sqlite3_wal_hook(database_.handle(), nullptr, nullptr); }

Result<> WriteAheadLog::AfterCommit() {
  if (must_erase_) {
    // If a reader outside the daemon is in the way, upkeep tries again.
    must_erase_ = false;
    return Erase();
  }
  if (pages_ >= kCheckpointAtOnce) return Checkpoint(SQLITE_CHECKPOINT_PASSIVE);
  return {};
}

bool WriteAheadLog::WantsUpkeep() const {
  return erasure_failed_ || !allocated_ || pages_ >= kCheckpointWhenQuiet;
}

Result<> WriteAheadLog::DoUpkeep() {
  RETURN_IF_ERROR(erasure_failed_ ? Erase() : Checkpoint(SQLITE_CHECKPOINT_PASSIVE));
  if (!std::exchange(allocated_, true)) RETURN_IF_ERROR(Preallocate());
  return WriteHeader();
}

Result<> WriteAheadLog::Erase() {
  allocated_ = false;
  const Result<> emptied = Checkpoint(SQLITE_CHECKPOINT_TRUNCATE);
  erasure_failed_ = !emptied;
  if (!emptied) return Within("deleted records remain in the write-ahead log", emptied.error());
  return {};
}

Result<> WriteAheadLog::Checkpoint(int mode) {
  RETURN_IF_ERROR(database_.Check(
      sqlite3_wal_checkpoint_v2(database_.handle(), "main", mode, nullptr, nullptr)));
  pages_ = 0;
  return {};
}

// The first commit after a checkpoint writes the log's header and syncs it separately. This one,
// which changes nothing, spares a job that.
Result<> WriteAheadLog::WriteHeader() {
  ASSIGN_OR_RETURN(const auto format, database_.One(FirstInteger, "PRAGMA user_version"));
  return database_.RunScript(fmt::format("PRAGMA user_version = {}", format.value_or(0)));
}

// SQLite ignores what follows the last frame with a valid checksum. The zeros are really written:
// the first write to a block from fallocate would still go through the filesystem's journal.
Result<> WriteAheadLog::Preallocate() {
  // The transaction keeps other writers from appending meanwhile.
  return database_.Atomically([&]() -> Result<> {
    sqlite3_file* file = nullptr;
    RETURN_IF_ERROR(database_.Check(sqlite3_file_control(
        database_.handle(), "main", SQLITE_FCNTL_JOURNAL_POINTER, static_cast<void*>(&file))));
    sqlite3_int64 size = 0;
    RETURN_IF_ERROR(database_.Check(file->pMethods->xFileSize(file, &size)));
    // Larger writes would make larger units of page cache, which every commit would then flush.
    constexpr std::array<char, kPageBytes> kZeros{};
    while (size < kAllocatedBytes) {
      const int count = kPageBytes - static_cast<int>(size % kPageBytes);
      RETURN_IF_ERROR(database_.Check(file->pMethods->xWrite(file, kZeros.data(), count, size)));
      size += count;
    }
    return database_.Check(file->pMethods->xSync(file, SQLITE_SYNC_NORMAL));
  });
}

}  // namespace bulkhead
