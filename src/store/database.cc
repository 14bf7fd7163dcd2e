#include "store/database.h"

#include <sqlite3.h>

#include "base/escape.h"
#include "base/log.h"
#include "base/rollback.h"
#include "store/scrubbing_vfs.h"

namespace bulkhead {
namespace {

constexpr int kLockWaitMilliseconds = 1000;
// SQLite allows 512 bytes, and adds suffixes such as "-journal".
constexpr size_t kMaxPathBytes = 480;

int Bind(sqlite3_stmt* statement, int index, const SqlValue& bound) {
  if (const auto* number = std::get_if<int64_t>(&bound.value)) {
    return sqlite3_bind_int64(statement, index, *number);
  }
  const std::string_view text = std::get<std::string_view>(bound.value);
  // A null pointer would bind NULL.
  return sqlite3_bind_text64(statement, index, text.empty() ? "" : text.data(), text.size(),
                             SQLITE_STATIC, SQLITE_UTF8);
}

}  // namespace

int64_t Row::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Row::Text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  if (text == nullptr) return "";
  return {text, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Result<std::unique_ptr<Database>> Database::Open(const std::string& path, Access access) {
  const int flags =
      access == Access::kWrite ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &handle, flags | SQLITE_OPEN_NOMUTEX, ScrubbingVfs());
  std::unique_ptr<Database> database(new Database(handle, path));
  if (status != SQLITE_OK && path.size() > kMaxPathBytes) {
    return Fail(Code::kInvalid,
                "the path of the database {} is too long for SQLite; choose a shorter state folder",
                Quoted(path));
  }
  RETURN_IF_ERROR(database->Check(status));
  sqlite3_busy_timeout(handle, kLockWaitMilliseconds);
  return database;
}

Database::~Database() {
  for (const auto& cached : statements_) sqlite3_finalize(cached.second);
  sqlite3_close(handle_);
}

Result<> Database::RunScript(const std::string& sql) {
  return Check(sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

Result<sqlite3_stmt*> Database::Prepare(std::string_view sql) {
  if (const auto cached = statements_.find(sql); cached != statements_.end()) return cached->second;
  sqlite3_stmt* statement = nullptr;
  RETURN_IF_ERROR(Check(sqlite3_prepare_v3(handle_, sql.data(), static_cast<int>(sql.size()),
                                           SQLITE_PREPARE_PERSISTENT, &statement, nullptr)));
  statements_.emplace(sql, statement);
  return statement;
}

Result<> Database::Run(std::string_view sql, Values values,
                       const std::function<void(const Row&)>& visit) {
  ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepare(sql));
  CHECK(std::cmp_equal(sqlite3_bind_parameter_count(statement), values.size()));
  const Rollback release([&] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  });
  int index = 0;
  for (const SqlValue& value : values) RETURN_IF_ERROR(Check(Bind(statement, ++index, value)));
  int status = sqlite3_step(statement);
  for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
    if (visit) visit(Row(statement));
  }
  return Check(status == SQLITE_DONE ? SQLITE_OK : status);
}

Result<> Database::Atomically(const std::function<Result<>()>& work) {
  const bool nested = InTransaction();
  const bool reads_only = sqlite3_db_readonly(handle_, "main") == 1;
  RETURN_IF_ERROR(Run(nested ? "SAVEPOINT work" : reads_only ? "BEGIN" : "BEGIN IMMEDIATE"));
  Result<> result = work();
  if (result) result = Run(nested ? "RELEASE work" : "COMMIT");
  if (result || !InTransaction()) return result;
  // If part of a transaction cannot be undone, none of it may be committed.
  if (!nested || !RunScript("ROLLBACK TO work; RELEASE work")) LogIfError(Run("ROLLBACK"));
  return result;
}

bool Database::InTransaction() const { return sqlite3_get_autocommit(handle_) == 0; }

Result<> Database::Check(int status) const {
  if (status == SQLITE_OK) return {};
  const int kind = status & 0xff;
  const int number =
      kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN ? sqlite3_system_errno(handle_) : 0;
  const std::string name = Quoted(path_);
  if (kind == SQLITE_FULL || number == ENOSPC || number == EDQUOT) {
    return Fail(Code::kNoSpace, "the disk that holds the database {} is full; free some space",
                name);
  }
  if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB) {
    return Fail(Code::kInternal,
                "{} is damaged or is not a database; restore it, or move it away to start afresh",
                name);
  }
  if (number != 0) return SystemFailure(number, "cannot use the database " + name);
  const Code code = kind == SQLITE_CONSTRAINT ? Code::kConflict
                    : kind == SQLITE_BUSY     ? Code::kBusy
                                              : Code::kInternal;
  const bool is_latest = (sqlite3_errcode(handle_) & 0xff) == kind;
  return Fail(code, "cannot use the database {}: {}", name,
              EscapeLine(is_latest ? sqlite3_errmsg(handle_) : sqlite3_errstr(status)));
}

}  // namespace bulkhead
