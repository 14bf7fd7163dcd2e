// What git makes of a path.
#pragma once

#include <string>
#include <string_view>

namespace bulkhead {

// `prefix` and `path` as a patch's header spells them: in quotes with C's escapes, if need be.
std::string QuoteForGit(std::string_view prefix, std::string_view path);

// Whether git refuses the path, with core.protectNTFS and core.protectHFS on: some filesystem could
// take a name in it for ".git", or in a symlink's path for ".gitmodules".
bool GitRefuses(std::string_view path, bool is_symlink = false);

}  // namespace bulkhead
