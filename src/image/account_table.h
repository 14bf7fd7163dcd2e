// An image's /etc/passwd or /etc/group.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dir.h"

namespace bulkhead {

// Digits only. A number too large to hold becomes UINT32_MAX.
std::optional<uint32_t> ParseId(std::string_view text);

class AccountTable {
 public:
  struct Row {
    std::string name;
    uint32_t id = 0;
    uint32_t gid = 0;     // In passwd only.
    std::string home;     // In passwd only.
    std::string members;  // In group only: names with commas between them.
    size_t line = 0;
  };

  // An absent file is an empty table. One that is huge or not a regular file is kInvalid.
  // Lines that are malformed, or whose name is unsafe in a path, are kept but give no row.
  static Result<AccountTable> ReadUsers(const Dir& image);
  static Result<AccountTable> ReadGroups(const Dir& image);

  const std::vector<Row>& rows() const { return rows_; }
  // The first match, or null.
  const Row* Find(std::string_view name) const;
  const Row* Find(uint32_t id) const;
  // `wanted`, with a suffix if a row has that name.
  std::string UnusedName(const std::string& wanted) const;

  // The file, with LF line ends and no byte-order mark.
  std::string Text() const;
  std::string TextWithHome(const Row& user, std::string_view home) const;

 private:
  using RowParser = std::optional<Row> (*)(const std::vector<std::string_view>& fields);
  static Result<AccountTable> Read(const Dir& image, const std::string& path, RowParser parse);

  std::vector<std::string> lines_;
  std::vector<Row> rows_;
};

}  // namespace bulkhead
