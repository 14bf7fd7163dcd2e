#include "image/account_table.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "image/fields.h"
#include "model/units.h"

namespace bulkhead {
namespace {

using Row = AccountTable::Row;
using Fields = std::vector<std::string_view>;

constexpr size_t kMaxFileBytes = kMiB;
constexpr size_t kMaxNameBytes = 64;
constexpr size_t kHomeField = 5;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool IsSafeName(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("._-@$").contains(c);
  };
  return !name.empty() && name.size() <= kMaxNameBytes && name[0] != '.' && name[0] != '-' &&
         std::ranges::all_of(name, allowed);
}

std::optional<Row> ParseUser(const Fields& fields) {
  if (fields.size() <= kHomeField) return {};
  const std::optional<uint32_t> uid = ParseId(fields[2]);
  const std::optional<uint32_t> gid = ParseId(fields[3]);
  if (!uid || !gid) return {};
  return Row{.name{fields[0]}, .id = *uid, .gid = *gid, .home{fields[kHomeField]}};
}

std::optional<Row> ParseGroup(const Fields& fields) {
  const std::optional<uint32_t> gid = fields.size() > 2 ? ParseId(fields[2]) : std::nullopt;
  if (!gid) return {};
  return Row{.name{fields[0]}, .id = *gid, .members{fields.size() > 3 ? fields[3] : ""}};
}

Result<std::string> ReadIfPresent(const Dir& image, const std::string& path) {
  // O_PATH first: merely opening a device can have effects.
  const Result<Fd> entry = image.OpenInRoot(path, O_PATH);
  if (!entry) {
    const int number = entry.error().system_error;
    if (number == ENOENT || number == ENOTDIR) return "";
    if (number != ELOOP) return Failure(entry.error());
    return Fail(Code::kInvalid, "the image's /{} is a loop of links", path);
  }
  ASSIGN_OR_RETURN(const struct stat info, Stat(*entry));
  if (!S_ISREG(info.st_mode)) {
    return Fail(Code::kInvalid, "the image's /{} is not a regular file", path);
  }
  if (std::cmp_greater(info.st_size, kMaxFileBytes)) {
    return Fail(Code::kInvalid, "the image's /{} is over {}", path, FormatSize(kMaxFileBytes));
  }
  ASSIGN_OR_RETURN(const Fd file, image.OpenInRoot(path, O_RDONLY | O_NONBLOCK));
  return ReadAll(file, kMaxFileBytes);
}

}  // namespace

std::optional<uint32_t> ParseId(std::string_view text) {
  uint32_t id = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
  if (text.empty() || end != text.end()) return {};
  return error == std::errc() ? id : UINT32_MAX;
}

Result<AccountTable> AccountTable::ReadUsers(const Dir& image) {
  return Read(image, "etc/passwd", ParseUser);
}

Result<AccountTable> AccountTable::ReadGroups(const Dir& image) {
  return Read(image, "etc/group", ParseGroup);
}

Result<AccountTable> AccountTable::Read(const Dir& image, const std::string& path,
                                        RowParser parse) {
  ASSIGN_OR_RETURN(std::string text, ReadIfPresent(image, path));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  AccountTable table;
  for (std::string_view line : SplitFields(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) continue;
    if (std::optional<Row> row = parse(SplitFields(line, ':')); row && IsSafeName(row->name)) {
      row->line = table.lines_.size();
      table.rows_.push_back(std::move(*row));
    }
    table.lines_.emplace_back(line);
  }
  return table;
}

const Row* AccountTable::Find(std::string_view name) const {
  const auto found = std::ranges::find(rows_, name, &Row::name);
  return found == rows_.end() ? nullptr : &*found;
}

const Row* AccountTable::Find(uint32_t id) const {
  const auto found = std::ranges::find(rows_, id, &Row::id);
  return found == rows_.end() ? nullptr : &*found;
}

std::string AccountTable::UnusedName(const std::string& wanted) const {
  std::set<std::string_view> taken;
  for (const Row& row : rows_) taken.insert(row.name);
  std::string name = wanted;
  for (size_t suffix = 2; taken.contains(name); ++suffix) {
    name = fmt::format("{}-{}", wanted, suffix);
  }
  return name;
}

std::string AccountTable::Text() const {
  std::string text;
  for (const std::string& line : lines_) text.append(line).push_back('\n');
  return text;
}

std::string AccountTable::TextWithHome(const Row& user, std::string_view home) const {
  const std::string& line = lines_[user.line];
  const std::string_view old_home = SplitFields(line, ':')[kHomeField];
  AccountTable changed = *this;
  changed.lines_[user.line].replace(old_home.data() - line.data(), old_home.size(), home);
  return changed.Text();
}

}  // namespace bulkhead
