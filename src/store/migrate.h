// Bringing a database to the present format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "store/database.h"

namespace bulkhead {

// "BKHD", in SQLite's application_id.
constexpr int64_t kApplicationId = 0x424b4844;

// Where the database at `path` is copied before it leaves `format`.
std::string BackupPath(const std::string& path, int64_t format);

// The Nth script makes format N, kept in user_version, out of the one before. Each runs in a
// transaction of its own, so a failure leaves the last format that was reached.
// A file that is damaged, another program's or of a later format is refused unchanged.
Result<> Migrate(Database& database, std::span<const std::string_view> migrations);

}  // namespace bulkhead
