#include "image/account.h"

#include <algorithm>
#include <set>

#include "base/escape.h"
#include "image/account_table.h"
#include "image/fields.h"
#include "image/image_paths.h"

namespace bulkhead {
namespace {

using Row = AccountTable::Row;

// A sandbox's user namespace maps no more.
constexpr uint32_t kMaxId = 65535;

// The id that a number, a name in the table, or one of the two built-in names stands for.
Result<uint32_t> FindId(const AccountTable& table, std::string_view text, std::string_view kind) {
  if (const std::optional<uint32_t> id = ParseId(text)) return *id;
  if (const Row* row = table.Find(text)) return row->id;
  if (text == "root") return 0;
  if (text == "user") return kDefaultUserId;
  return Fail(Code::kInvalid, "the image has no {} named {}; name one that it has, or a number",
              kind, Quoted(text));
}

Result<Row> FindUser(const AccountTable& users, std::string_view text) {
  if (const Row* named = ParseId(text) ? nullptr : users.Find(text)) return *named;
  ASSIGN_OR_RETURN(const uint32_t uid, FindId(users, text, "user"));
  if (const Row* numbered = users.Find(uid)) return *numbered;
  const std::string name = uid == 0                ? "root"
                           : uid == kDefaultUserId ? "user"
                                                   : fmt::format("user{}", uid);
  return Row{.name = users.UnusedName(name), .id = uid, .gid = uid};
}

std::vector<uint32_t> SupplementaryGroups(const AccountTable& groups, const Account& account) {
  std::set<uint32_t> gids;
  for (const Row& group : groups.rows()) {
    if (group.id > kMaxId || group.id == account.gid) continue;
    const std::vector<std::string_view> members = SplitFields(group.members, ',');
    if (std::ranges::find(members, account.name) != members.end()) gids.insert(group.id);
  }
  return {gids.begin(), gids.end()};
}

std::string ChooseHome(const Dir& image, const Row& user) {
  if (OwnedHomePath(image, user.home, user.id)) return user.home;
  return user.id == 0 ? "/root" : "/home/" + user.name;
}

}  // namespace

Result<Account> ResolveAccount(const Dir& image, std::string_view user) {
  // The default goes by number, whatever the image calls `user`: 1000 owns the input.
  const std::string wanted = user.empty() ? std::to_string(kDefaultUserId) : std::string(user);
  const std::vector<std::string_view> parts = SplitFields(wanted, ':');
  if (parts.size() > 2 || parts.front().empty() || parts.back().empty()) {
    return Fail(Code::kInvalid, "the user {} is not NAME, UID, NAME:GROUP or UID:GID",
                Quoted(user));
  }
  ASSIGN_OR_RETURN(const AccountTable users, AccountTable::ReadUsers(image));
  ASSIGN_OR_RETURN(const AccountTable groups, AccountTable::ReadGroups(image));
  ASSIGN_OR_RETURN(const Row row, FindUser(users, parts[0]));

  Account account{.uid = row.id,
                  .gid = user.empty() ? kDefaultUserId : row.gid,
                  .name = row.name,
                  .home = ChooseHome(image, row)};
  if (parts.size() == 2) {
    ASSIGN_OR_RETURN(account.gid, FindId(groups, parts[1], "group"));
  } else {
    account.groups = SupplementaryGroups(groups, account);
  }
  if (account.uid > kMaxId || account.gid > kMaxId) {
    return Fail(Code::kInvalid, "the user {} has an id above {}, the highest in a sandbox",
                Quoted(user), kMaxId);
  }
  return account;
}

}  // namespace bulkhead
