#include "store/migrate.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cstdio>

#include "base/dir.h"
#include "base/escape.h"
#include "base/rollback.h"

namespace bulkhead {
namespace {

// Format 0 is an empty database.
Result<int64_t> ReadFormat(Database& database, int64_t latest) {
  ASSIGN_OR_RETURN(const auto owner, database.One(FirstInteger, "PRAGMA application_id"));
  ASSIGN_OR_RETURN(const auto format, database.One(FirstInteger, "PRAGMA user_version"));
  ASSIGN_OR_RETURN(const auto tables,
                   database.One(FirstInteger, "SELECT count(*) FROM sqlite_schema"));
  if (owner == 0 && format == 0 && tables == 0) return 0;
  if (owner != kApplicationId || format < 1) {
    return Fail(Code::kInvalid,
                "{} is another program's database; move it away or choose another state folder",
                Quoted(database.path()));
  }
  if (format > latest) {
    return Fail(Code::kInvalid,
                "{} has format {} from a newer version of Bulkhead, and this one reads up to "
                "format {}; upgrade, or choose another state folder",
                Quoted(database.path()), *format, latest);
  }
  return *format;
}

// The copy gets its name only when it is whole and durable.
Result<> BackUp(Database& database, const std::string& path) {
  const std::string partial = path + ".partial";
  ASSIGN_OR_RETURN(const Fd file, OpenPath(partial, O_WRONLY | O_CREAT | O_TRUNC));
  Rollback discard([&] { unlink(partial.c_str()); });
  RETURN_IF_ERROR(database.Run("VACUUM INTO ?", {partial}));
  RETURN_IF_ERROR(Checked(fsync(file.get()), "cannot sync the copy"));
  RETURN_IF_ERROR(Checked(rename(partial.c_str(), path.c_str()), "cannot name the copy"));
  discard.Dismiss();
  ASSIGN_OR_RETURN(const Dir folder, Dir::Open(path.substr(0, path.rfind('/') + 1)));
  return folder.Sync();
}

}  // namespace

std::string BackupPath(const std::string& path, int64_t format) {
  return fmt::format("{}.format-{}.backup", path, format);
}

Result<> Migrate(Database& database, std::span<const std::string_view> migrations) {
  const int64_t latest = std::ssize(migrations);
  ASSIGN_OR_RETURN(const int64_t found, ReadFormat(database, latest));
  if (found > 0 && found < latest) {
    // This reads the whole file, so it is not done at every start.
    ASSIGN_OR_RETURN(const auto verdict, database.One(FirstText, "PRAGMA quick_check(1)"));
    if (verdict != "ok") return database.Check(SQLITE_CORRUPT);
    if (Result<> copied = BackUp(database, BackupPath(database.path(), found)); !copied) {
      return Within("cannot back the database up before migrating it", copied.error());
    }
  }
  for (int64_t format = found + 1; format <= latest; ++format) {
    const std::string script =
        fmt::format("{}; PRAGMA application_id = {}; PRAGMA user_version = {}",
                    migrations[static_cast<size_t>(format - 1)], kApplicationId, format);
    if (Result<> applied = database.Atomically([&] { return database.RunScript(script); });
        !applied) {
      return Within(fmt::format("cannot migrate to format {}", format), applied.error());
    }
  }
  return {};
}

}  // namespace bulkhead
