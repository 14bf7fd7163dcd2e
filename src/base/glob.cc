#include "base/glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <vector>

namespace bulkhead {
namespace {

using Names = std::vector<std::string>;

Names Split(std::string_view path) {
  Names names;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    if (!name.empty() && name != ".") names.emplace_back(name);
    start = end + 1;
  }
  return names;
}

// Element n tells whether the pattern matches the path's first n names.
std::vector<char> MatchedPrefixes(const Names& pattern, const Names& path) {
  std::vector<char> reached(path.size() + 1, 0);
  reached[0] = 1;
  for (const std::string& part : pattern) {
    std::vector<char> next(path.size() + 1, 0);
    const bool any_depth = part == "**";
    for (size_t n = 0; n <= path.size(); ++n) {
      if (any_depth) {
        const bool may_be_empty = &part != &pattern.back();
        next[n] = static_cast<char>((may_be_empty && reached[n]) ||
                                    (n > 0 && (reached[n - 1] || next[n - 1])));
      } else if (n > 0 && reached[n - 1]) {
        next[n] = static_cast<char>(fnmatch(part.c_str(), path[n - 1].c_str(), 0) == 0);
      }
    }
    reached = std::move(next);
  }
  return reached;
}

}  // namespace

bool GlobMatches(std::string_view pattern, std::string_view path) {
  return MatchedPrefixes(Split(pattern), Split(path)).back() != 0;
}

bool GlobSelects(std::span<const std::string> patterns, std::string_view path, bool is_folder) {
  if (patterns.empty()) return false;
  const Names names = Split(path);
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    const bool folders_only = pattern.ends_with('/');
    if (folders_only) pattern.remove_suffix(1);
    Names parts = Split(pattern);
    if (!pattern.contains('/')) parts.insert(parts.begin(), "**");
    std::vector<char> reached = MatchedPrefixes(parts, names);
    if (folders_only && !is_folder) reached.pop_back();
    return std::ranges::count(reached, 1) > 0;
  });
}

}  // namespace bulkhead
