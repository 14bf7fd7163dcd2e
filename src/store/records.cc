// Opening and committing. The queries are in the other *_records.cc files.
#include "store/records.h"

#include "base/escape.h"
#include "base/log.h"
#include "store/database.h"
#include "store/migrate.h"
#include "store/schema.h"
#include "store/scrubbing_vfs.h"
#include "store/write_ahead_log.h"

namespace bulkhead {
namespace {

Result<std::unique_ptr<Database>> Connect(const std::string& folder, Database::Access access) {
  ASSIGN_OR_RETURN(auto database, Database::Open(folder + "/" + kDatabaseName, access));
  // secure_delete is always on, since an update frees a copy of the row too. Temporary data stays
  // in memory so that no tenant's bytes land outside the state folder.
  RETURN_IF_ERROR(database->RunScript(
      "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
      "PRAGMA cache_size = -2048; PRAGMA trusted_schema = OFF"));
  return database;
}

// What scrubbing_vfs.h relies on.
Result<> KeepScrubbable(Database& database) {
  ASSIGN_OR_RETURN(const auto auto_vacuum, database.One(FirstInteger, "PRAGMA auto_vacuum"));
  ASSIGN_OR_RETURN(const auto page_bytes, database.One(FirstInteger, "PRAGMA page_size"));
  if (auto_vacuum != 0 || page_bytes != kScrubbablePageBytes) {
    return Fail(Code::kInvalid,
                "{} needs auto_vacuum off and pages of {} bytes; set both with sqlite3, and VACUUM",
                Quoted(database.path()), kScrubbablePageBytes);
  }
  return database.RunScript(fmt::format("PRAGMA max_page_count = {}", kMaxScrubbablePages));
}

}  // namespace

Records::Records(std::unique_ptr<Database> database, std::unique_ptr<WriteAheadLog> log)
    : database_(std::move(database)), log_(std::move(log)) {}

Records::~Records() = default;

Result<std::unique_ptr<Records>> Records::OpenWriter(const std::string& folder) {
  ASSIGN_OR_RETURN(auto database, Connect(folder, Database::Access::kWrite));
  RETURN_IF_ERROR(KeepScrubbable(*database));
  RETURN_IF_ERROR(Migrate(*database, kMigrations));
  ASSIGN_OR_RETURN(auto log, WriteAheadLog::Start(*database));
  return std::unique_ptr<Records>(new Records(std::move(database), std::move(log)));
}

Result<std::unique_ptr<const Records>> Records::OpenReader(const std::string& folder) {
  ASSIGN_OR_RETURN(auto database, Connect(folder, Database::Access::kRead));
  return std::unique_ptr<const Records>(new Records(std::move(database), nullptr));
}

std::vector<Result<>> Records::Commit(std::span<const Work> works) {
  std::vector<Result<>> results(works.size());
  const Result<> committed = database_->Atomically([&]() -> Result<> {
    // A lone work needs no savepoint, which would hold a copy of each page that it changes.
    if (works.size() == 1) return works[0](*this);
    for (size_t i = 0; i < works.size(); ++i) {
      results[i] = database_->Atomically([&] { return works[i](*this); });
      if (!database_->InTransaction()) return results[i];
    }
    return {};
  });
  for (Result<>& result : results) {
    if (result) result = committed;
  }
  LogIfError(log_->AfterCommit());
  return results;
}

bool Records::WantsUpkeep() const { return log_->WantsUpkeep(); }

Result<> Records::DoUpkeep() { return log_->DoUpkeep(); }

}  // namespace bulkhead
