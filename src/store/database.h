// A SQLite connection with cached statements and errors as values.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace bulkhead {

// A value to bind. It borrows its text.
struct SqlValue {
  SqlValue(std::integral auto number) : value(static_cast<int64_t>(number)) {}
  SqlValue(std::string_view text) : value(text) {}
  SqlValue(const std::string& text) : value(std::string_view(text)) {}
  template <typename Kind>
  SqlValue(const Id<Kind>& id) : SqlValue(id.text) {}

  std::variant<int64_t, std::string_view> value;
};

class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const;
  uint64_t Unsigned(int column) const { return static_cast<uint64_t>(Integer(column)); }
  std::string Text(int column) const;

 private:
  sqlite3_stmt* statement_;
};

inline int64_t FirstInteger(const Row& row) { return row.Integer(0); }
inline std::string FirstText(const Row& row) { return row.Text(0); }

// For one thread at a time. Each distinct `sql` stays prepared, so values belong in `values`.
// A broken constraint is kConflict, a full disk kNoSpace, and a lock held elsewhere kBusy.
class Database {
 public:
  using Values = std::initializer_list<SqlValue>;
  enum class Access : uint8_t { kRead, kWrite };

  // kWrite creates a missing file. Nothing is read from the file yet.
  static Result<std::unique_ptr<Database>> Open(const std::string& path, Access access);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& path() const { return path_; }
  sqlite3* handle() const { return handle_; }

  // Any number of statements, which are not kept.
  Result<> RunScript(const std::string& sql);
  Result<> Run(std::string_view sql, Values values = {},
               const std::function<void(const Row&)>& visit = nullptr);

  template <typename T>
  Result<std::vector<T>> All(T (*read)(const Row&), std::string_view sql, Values values = {}) {
    std::vector<T> rows;
    RETURN_IF_ERROR(Run(sql, values, [&](const Row& row) { rows.push_back(read(row)); }));
    return rows;
  }
  // For a query that gives one row or none.
  template <typename T>
  Result<std::optional<T>> One(T (*read)(const Row&), std::string_view sql, Values values = {}) {
    std::optional<T> found;
    RETURN_IF_ERROR(Run(sql, values, [&](const Row& row) { found = read(row); }));
    return found;
  }

  // Keeps what `work` wrote only if it succeeds. They nest, and the outermost commits.
  Result<> Atomically(const std::function<Result<>()>& work);
  // SQLite ends a transaction by itself on some errors, such as a full disk.
  bool InTransaction() const;

  // Describes a status that a call on handle() has just returned.
  Result<> Check(int status) const;

 private:
  Database(sqlite3* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  Result<sqlite3_stmt*> Prepare(std::string_view sql);

  sqlite3* handle_;
  std::string path_;
  std::map<std::string, sqlite3_stmt*, std::less<>> statements_;
};

}  // namespace bulkhead
