#include "cli/gitignore.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <optional>

#include "base/escape.h"
#include "base/glob.h"
#include "cli/text.h"

namespace bulkhead::cli {
namespace {

constexpr size_t kMaxFileBytes = 16 * 1024 * 1024;
constexpr size_t kNone = std::string_view::npos;

// Gives "" for anything but a regular file.
Result<std::string> ReadOptional(const Dir& folder, const std::string& path, int flags = 0) {
  const Fd file(openat(folder.get(), path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags));
  if (!file && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return "";
  if (!file) return FailErrno("cannot open {}", Quoted(path));
  ASSIGN_OR_RETURN(const struct stat info, Stat(file));
  if (!S_ISREG(info.st_mode)) return "";
  Result<std::string> text = ReadAll(file, kMaxFileBytes);
  if (!text) return Within(Quoted(path), text.error());
  if (text->starts_with("\xff\xfe") || text->starts_with("\xfe\xff")) {
    return Fail(Code::kInvalid, "{} is in UTF-16, which git cannot read; save it as UTF-8",
                Quoted(path));
  }
  if (text->contains('\r') && !text->contains('\n')) {
    return Fail(Code::kInvalid,
                "{} ends its lines with CR alone, which git reads as one line; save it with LF",
                Quoted(path));
  }
  return text;
}

// In a submodule or a linked work tree, .git is a file that says where the repository is.
Result<std::string> ReadInfoExclude(const Dir& top) {
  constexpr std::string_view kPointer = "gitdir: ";
  ASSIGN_OR_RETURN(const std::string pointer, ReadOptional(top, ".git"));
  std::string git = ".git";
  if (pointer.starts_with(kPointer)) git = Trimmed(pointer.substr(kPointer.size()));
  ASSIGN_OR_RETURN(const std::string common, ReadOptional(top, git + "/commondir"));
  if (!common.empty()) git = (common.starts_with('/') ? "" : git + "/").append(Trimmed(common));
  return ReadOptional(top, git + "/info/exclude");
}

std::string_view WithoutTrailingSpaces(std::string_view line) {
  size_t end = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ' ') continue;
    if (line[i] == '\\') ++i;
    end = i + 1;
  }
  return line.substr(0, end);
}

// Where the bracket expression that opens at `open` closes, or kNone.
size_t BracketEnd(std::string_view pattern, size_t open) {
  size_t first = open + 1;
  if (first < pattern.size() && (pattern[first] == '!' || pattern[first] == '^')) ++first;
  for (size_t i = first; i < pattern.size(); ++i) {
    if (pattern[i] == ']' && i > first) return i;
    if (pattern[i] == '\\') {
      ++i;
    } else if (pattern.substr(i).starts_with("[:")) {
      const size_t close = pattern.find(']', i);
      if (close != kNone && close > i + 2 && pattern[close - 1] == ':') i = close;
    }
  }
  return kNone;
}

// Rewrites a pattern for GlobMatches, or gives nothing if git would never match it.
std::optional<std::string> AsGlob(std::string_view pattern) {
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\') {
      ++i;
    } else if (pattern[i] == '[') {
      i = BracketEnd(pattern, i);
    }
    if (i >= pattern.size()) return std::nullopt;
  }
  std::string glob;
  for (size_t start = 0; start <= pattern.size();) {
    const size_t end = std::min(pattern.find('/', start), pattern.size());
    const std::string_view name = pattern.substr(start, end - start);
    if (name.empty() || name == ".") return std::nullopt;
    if (start > 0) glob += '/';
    glob += name.size() > 2 && name.find_first_not_of('*') == kNone ? "**" : name;
    start = end + 1;
  }
  return glob;
}

}  // namespace

void GitIgnore::AddRules(std::string_view text, std::vector<Rule>& rules) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.starts_with('#')) continue;
    if (line.ends_with('\r')) line.remove_suffix(1);
    line = WithoutTrailingSpaces(line);
    Rule rule{.negated = line.starts_with('!'), .folders_only = line.ends_with('/')};
    if (rule.negated) line.remove_prefix(1);
    if (rule.folders_only) line.remove_suffix(1);
    const std::optional<std::string> glob = AsGlob(line.substr(line.starts_with('/') ? 1 : 0));
    if (!glob) continue;
    rule.name = glob->substr(glob->rfind('/') + 1);
    if (line.contains('/')) rule.path = *glob;
    rules.push_back(std::move(rule));
  }
}

Result<GitIgnore> GitIgnore::ForFolder(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (!realpath(path.c_str(), resolved.data())) return FailErrno("cannot find {}", Quoted(path));
  std::string full = resolved.data();
  if (!full.ends_with('/')) full += '/';

  GitIgnore ignore;
  for (size_t start = 0; start < full.size();) {
    const size_t end = full.find('/', start);
    const std::string name = full.substr(start, end - start);
    start = end + 1;
    const std::string folder_path = full.substr(0, start);
    // A folder that its repository ignores is no part of it, and was still asked for by name.
    if (ignore.Ignores(name, true)) ignore.levels_.clear();
    if (start == full.size() || !ignore.levels_.empty() ||
        access((folder_path + ".git").c_str(), F_OK) == 0) {
      ASSIGN_OR_RETURN(Fd folder, OpenPath(folder_path, O_PATH | O_DIRECTORY));
      RETURN_IF_ERROR(ignore.Enter(Dir(std::move(folder)), name));
    }
  }
  return ignore;
}

Result<> GitIgnore::Enter(const Dir& folder, std::string_view name) {
  Level level{.path = fmt::format("{}{}/", levels_.empty() ? "" : levels_.back().path, name),
              .is_repository = faccessat(folder.get(), ".git", F_OK, 0) == 0};
  const Result<std::string> excluded = level.is_repository ? ReadInfoExclude(folder) : "";
  const Result<std::string> ignored = ReadOptional(folder, ".gitignore", O_NOFOLLOW);
  for (const Result<std::string>* text : {&excluded, &ignored}) {
    if (!*text) return Within("in " + Quoted(level.path), text->error());
    AddRules(**text, level.rules);
  }
  levels_.push_back(std::move(level));
  return {};
}

void GitIgnore::Leave() { levels_.pop_back(); }

bool GitIgnore::Ignores(const std::string& name, bool is_folder) const {
  if (name == ".git") return true;
  // The deepest file decides, and within it the last rule that matches.
  for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
    for (auto rule = level->rules.rbegin(); rule != level->rules.rend(); ++rule) {
      if (rule->folders_only && !is_folder) continue;
      if (fnmatch(rule->name.c_str(), name.c_str(), 0) != 0) continue;
      if (rule->path.empty() ||
          GlobMatches(rule->path, levels_.back().path.substr(level->path.size()) + name)) {
        return !rule->negated;
      }
    }
    if (level->is_repository) break;
  }
  return false;
}

}  // namespace bulkhead::cli
