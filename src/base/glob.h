#pragma once

#include <span>
#include <string>
#include <string_view>

namespace bulkhead {

// Matches a whole relative path. `*`, `?` and `[...]` stay within one name and match a leading
// dot; `**` as a whole name matches any number of folders, and at the end everything inside.
// Takes time proportional to pattern length times path length, at worst.
bool GlobMatches(std::string_view pattern, std::string_view path);

// The rule behind --exclude, --collect and --prepare-input. A pattern with no slash matches a
// name at any depth; with a slash at its start or inside, it is anchored at the top ("./" too);
// with one at its end, it matches folders only. Matching a folder selects everything in it.
bool GlobSelects(std::span<const std::string> patterns, std::string_view path, bool is_folder);

}  // namespace bulkhead
