#pragma once

#include <memory>

#include "store/database.h"

namespace bulkhead {

// Keeps SQLite's write-ahead log such that a commit is a few overwrites and one fdatasync.
// Appending to a file would make that sync wait for the filesystem's journal too, so the log is
// filled with zeros in advance and then reused. Checkpoints wait for a quiet moment if they can.
class WriteAheadLog {
 public:
  // Puts the database, which must outlive the result, in WAL mode.
  static Result<std::unique_ptr<WriteAheadLog>> Start(Database& database);
  WriteAheadLog(const WriteAheadLog&) = delete;
  WriteAheadLog& operator=(const WriteAheadLog&) = delete;
  ~WriteAheadLog();

  // Has the log emptied after the next commit: it holds old copies of the pages that change.
  void RequestErasure() { must_erase_ = true; }
  // Does what cannot wait for a quiet moment. Call it after each transaction.
  Result<> AfterCommit();

  bool WantsUpkeep() const;
  Result<> DoUpkeep();

 private:
  explicit WriteAheadLog(Database& database) : database_(database) {}

  Result<> Erase();
  Result<> Checkpoint(int mode);
  Result<> WriteHeader();
  Result<> Preallocate();

  Database& database_;
  int pages_ = 0;
  bool allocated_ = false;
  bool must_erase_ = false;
  bool erasure_failed_ = false;
};

}  // namespace bulkhead
