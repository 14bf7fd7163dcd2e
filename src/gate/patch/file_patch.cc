#include "gate/patch/file_patch.h"

#include <algorithm>

#include "base/git_names.h"
#include "gate/patch/binary_hunk.h"
#include "gate/patch/line_diff.h"

namespace bulkhead {
namespace {

bool IsText(std::string_view content) {
  return !content.contains('\0') &&
         static_cast<size_t>(std::ranges::count(content, '\n')) <= kMaxTextLines;
}

std::string ModeLines(const Blob& before, const Blob& after) {
  if (!before.exists()) return fmt::format("new file mode {}\n", after.mode());
  if (!after.exists()) return fmt::format("deleted file mode {}\n", before.mode());
  if (before.mode() == after.mode()) return "";
  return fmt::format("old mode {}\nnew mode {}\n", before.mode(), after.mode());
}

// The tab tells where a name with spaces ends.
std::string Label(std::string_view prefix, const std::string& path, const Blob& side) {
  if (!side.exists()) return "/dev/null";
  return QuoteForGit(prefix, path) + (path.contains(' ') ? "\t" : "");
}

}  // namespace

Result<> AppendFilePatch(const FileChange& change, PatchFile& out, int64_t& effort) {
  const auto& [path, before, after, same_content] = change;
  RETURN_IF_ERROR(out.Append(fmt::format("diff --git {} {}\n{}", QuoteForGit("a/", path),
                                         QuoteForGit("b/", path), ModeLines(before, after))));
  if (same_content) return {};
  // Before anything is read, so that the time depends on the input and the limit alone.
  RETURN_IF_ERROR(out.CheckRoom(after.size() - std::min(before.size(), after.size())));
  ASSIGN_OR_RETURN(const std::string old_name, before.ObjectName());
  ASSIGN_OR_RETURN(const std::string new_name, after.ObjectName());
  RETURN_IF_ERROR(out.Append(
      fmt::format("index {}..{}{}\n", old_name, new_name,
                  before.mode() == after.mode() ? fmt::format(" {}", after.mode()) : "")));
  if (before.size() == 0 && after.size() == 0) return {};
  if (std::max(before.size(), after.size()) > kMaxTextBytes) {
    return AppendBinaryHunk(before, after, out);
  }
  ASSIGN_OR_RETURN(const std::string old_text, before.Read(0, before.size()));
  ASSIGN_OR_RETURN(const std::string new_text, after.Read(0, after.size()));
  if (!IsText(old_text) || !IsText(new_text)) return AppendBinaryHunk(before, after, out);
  RETURN_IF_ERROR(out.Append(
      fmt::format("--- {}\n+++ {}\n", Label("a/", path, before), Label("b/", path, after))));
  return out.Append(UnifiedHunks(old_text, new_text, effort));
}

}  // namespace bulkhead
