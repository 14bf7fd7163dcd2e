#include "gate/patch/tree_patch.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/escape.h"
#include "base/git_names.h"
#include "gate/artifacts/survey.h"
#include "gate/patch/file_patch.h"
#include "gate/tree_walk.h"
#include "model/units.h"

namespace bulkhead {
namespace {

// A few seconds of searching for short diffs, for all files together.
constexpr int64_t kEffort = 500'000'000;
constexpr uint64_t kMaxRejectedPathBytes = 4 * kMiB;

// What has the same path in the other tree.
struct Twin {
  const Dir& parent;
  std::optional<struct stat> info;

  bool Is(mode_t kind) const { return info && (info->st_mode & S_IFMT) == kind; }
};

// Empty for what a patch can create.
std::string_view UnpatchableKind(mode_t mode) {
  if (S_ISREG(mode) || S_ISDIR(mode)) return "";
  if (S_ISLNK(mode)) return "symlink";
  if (S_ISFIFO(mode)) return "fifo";
  return S_ISSOCK(mode) ? "socket" : "device";
}

// Empty for a path that a patch can name.
std::string_view UnpatchablePath(const TreeEntry& entry) {
  if (entry.depth > kMaxArtifactDepth) return "too_deep";
  if (entry.path.size() > kMaxArtifactPathBytes) return "name_too_long";
  return GitRefuses(entry.path, S_ISLNK(entry.info.st_mode)) ? "git_name" : "";
}

// Walks the old tree for what has gone, and then the new one for what has come or changed.
class Patcher {
 public:
  Patcher(const PatchRequest& request, const Fd& out, const std::atomic<bool>& cancelled)
      : request_(request),
        cancelled_(cancelled),
        files_(request.used_files),
        out_(out, request.max_output - std::min(request.used_bytes, request.max_output),
             fmt::format("the patch{} is larger than --max-output {}",
                         request.used_bytes > 0 ? ", with the artifacts," : "",
                         FormatSize(request.max_output))) {}

  Result<PatchResult> Run() && {
    RETURN_IF_ERROR(Walk(request_.before, request_.after, &Patcher::VisitOld));
    RETURN_IF_ERROR(Walk(request_.after, request_.before, &Patcher::VisitNew));
    ASSIGN_OR_RETURN(std::string digest, out_.Finish());
    std::ranges::sort(rejected_, {}, &RejectedEntry::path);
    return PatchResult{out_.size(), std::move(digest), std::move(rejected_)};
  }

 private:
  using Visitor = Result<Descend> (Patcher::*)(const TreeEntry&, const Twin&);

  Result<> Walk(const Dir& tree, const Dir& other, Visitor visitor) {
    if (!tree) return {};
    std::vector<Dir> twins;  // Of the open folders. One that the other tree lacks is not open.
    const auto visit = [&](const TreeEntry& entry) -> Result<Descend> {
      Twin twin{twins.empty() ? other : twins.back()};
      if (struct stat info{}; twin.parent) {
        if (fstatat(twin.parent.get(), entry.name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0) {
          twin.info = info;
        } else if (errno != ENOENT) {
          return FailErrno("cannot examine {}", Quoted(entry.path));
        }
      }
      const Result<Descend> descend = (this->*visitor)(entry, twin);
      if (!descend) return Within("at " + Quoted(entry.path), descend.error());
      if (!entry.is_folder() || *descend == Descend::kNo) return Descend::kNo;
      ASSIGN_OR_RETURN(Dir folder, twin.Is(S_IFDIR) ? twin.parent.OpenDir(entry.name) : Dir());
      twins.push_back(std::move(folder));
      return Descend::kYes;
    };
    const auto leave = [&](const TreeEntry&) -> Result<> {
      twins.pop_back();
      return {};
    };
    return WalkTree(
        tree,
        {visit, leave, kMaxPatchedEntries,
         fmt::format("/scratch has over {} entries, too many for a patch", kMaxPatchedEntries)},
        cancelled_);
  }

  Result<Descend> VisitOld(const TreeEntry& entry, const Twin& now) {
    if (entry.name == ".git") return Descend::kNo;
    // What a rejected entry has replaced stays, or applying the patch would only destroy.
    if (now.info && !UnpatchableKind(now.info->st_mode).empty()) return Descend::kNo;
    if (entry.is_folder()) return Descend::kYes;
    if (now.Is(S_IFREG) && S_ISREG(entry.info.st_mode)) return Descend::kNo;
    if (const std::string_view reason = UnpatchablePath(entry); !reason.empty()) {
      if (now.info) kept_.insert(entry.path);
      return Reject(entry, reason);
    }
    ASSIGN_OR_RETURN(const Blob before, Open(entry));
    return Add({entry.path, before, Blob()});
  }

  Result<Descend> VisitNew(const TreeEntry& entry, const Twin& was) {
    if (entry.name == ".git" || kept_.contains(entry.path)) return Descend::kNo;
    if (entry.is_folder() && was.Is(S_IFDIR)) return Descend::kYes;
    Blob before;
    Blob after;
    bool same_content = false;
    if (was.Is(entry.info.st_mode & S_IFMT)) {
      ASSIGN_OR_RETURN(before, Blob::Open(was.parent, entry.name, *was.info, cancelled_));
      ASSIGN_OR_RETURN(after, Open(entry));
      ASSIGN_OR_RETURN(same_content, HaveSameContent(before, after));
      if (same_content && before.mode() == after.mode()) return Descend::kNo;
    }
    for (const std::string_view reason :
         {UnpatchableKind(entry.info.st_mode), UnpatchablePath(entry)}) {
      if (!reason.empty()) return Reject(entry, reason);
    }
    if (entry.is_folder()) return Descend::kYes;
    if (was.Is(S_IFDIR)) {
      ASSIGN_OR_RETURN(const bool stays, OutlastsItsFiles(entry, was));
      if (stays) return Reject(entry, "blocked");
    }
    if (!after.exists()) {
      ASSIGN_OR_RETURN(after, Open(entry));
    }
    return Add({entry.path, before, after, same_content});
  }

  // Git removes a folder with its last file, and an empty one only where it is to put a file.
  Result<bool> OutlastsItsFiles(const TreeEntry& replacement, const Twin& old_folder) const {
    ASSIGN_OR_RETURN(const Dir folder, old_folder.parent.OpenDir(replacement.name));
    bool stays = false;
    bool just_entered = false;
    const auto visit = [&](const TreeEntry& below) -> Result<Descend> {
      const TreeEntry entry{below.parent, below.name, replacement.path + '/' + below.path,
                            replacement.depth + below.depth, below.info};
      stays = stays || !UnpatchablePath(entry).empty();
      just_entered = entry.is_folder();
      return stays ? Descend::kNo : Descend::kYes;
    };
    const auto leave = [&](const TreeEntry&) -> Result<> {
      if (std::exchange(just_entered, false)) stays = true;
      return {};
    };
    RETURN_IF_ERROR(WalkTree(folder, {visit, leave}, cancelled_));
    return stays;
  }

  Result<Blob> Open(const TreeEntry& entry) const {
    return Blob::Open(entry.parent, entry.name, entry.info, cancelled_);
  }

  Result<Descend> Add(const FileChange& change) {
    RETURN_IF_ERROR(Count());
    RETURN_IF_ERROR(AppendFilePatch(change, out_, effort_));
    return Descend::kNo;
  }

  Result<Descend> Reject(const TreeEntry& entry, std::string_view reason) {
    RETURN_IF_ERROR(Count());
    std::string escaped = EscapeLine(entry.path);
    rejected_bytes_ += escaped.size();
    if (rejected_bytes_ > kMaxRejectedPathBytes) {
      return Fail(Code::kTooLarge, "the paths that the patch leaves out add up to over {}",
                  FormatSize(kMaxRejectedPathBytes));
    }
    if (IsUtf8(entry.path)) escaped = entry.path;
    rejected_.push_back({std::move(escaped), std::string(reason)});
    return Descend::kNo;
  }

  Result<> Count() {
    if (++files_ <= request_.max_files) return {};
    return Fail(Code::kTooLarge, "the patch{} has more files than --max-files {}",
                request_.used_files > 0 ? ", with the artifacts," : "", request_.max_files);
  }

  const PatchRequest& request_;
  const std::atomic<bool>& cancelled_;
  uint64_t files_;
  PatchFile out_;
  int64_t effort_ = kEffort;
  std::vector<RejectedEntry> rejected_;
  uint64_t rejected_bytes_ = 0;
  std::set<std::string> kept_;  // Rejected deletions, in whose place nothing can be put.
};

}  // namespace

Result<PatchResult> WritePatch(const PatchRequest& request, const Fd& out,
                               const std::atomic<bool>& cancelled) {
  return Patcher(request, out, cancelled).Run();
}

}  // namespace bulkhead
