#include "helper/layer_writer.h"

#include <algorithm>

#include "helper/entry_name.h"

namespace bulkhead::helper {
namespace {

constexpr std::string_view kWhiteoutPrefix = ".wh.";
constexpr std::string_view kOpaqueMarker = ".wh..wh..opq";

bool IsWhiteout(const std::string& name) { return name.starts_with(kWhiteoutPrefix); }

}  // namespace

LayerWriter::LayerWriter(const Dir& top, Budget& budget)
    : top_(top),
      budget_(budget),
      walker_(top, wire::TreeKind::kRoot, budget),
      writer_(top, wire::TreeKind::kImage, budget) {}

void LayerWriter::BeginLayer() {
  ++layers_;
  own_.clear();
}

Result<> LayerWriter::Add(const Entry& entry, ArchiveReader& reader) {
  ASSIGN_OR_RETURN(const std::vector<std::string> parts,
                   ParseEntryName(entry.name, wire::TreeKind::kRoot));
  const auto marked = std::ranges::find_if(parts, IsWhiteout);
  if (marked == parts.end()) {
    RETURN_IF_ERROR(writer_.Add(entry, reader));
    if (layers_ > 1) NoteOwn(writer_.last_path());
    return {};
  }
  RETURN_IF_ERROR(budget_.AddEntry());
  // What lies inside such a name is the bookkeeping of AUFS.
  if (marked + 1 != parts.end()) return {};
  return ApplyWhiteout(parts);
}

Result<> LayerWriter::ApplyWhiteout(const std::vector<std::string>& parts) {
  const std::string name = parts.back().substr(kWhiteoutPrefix.size());
  if (name.empty() || name == "." || name == "..") {
    return Fail(Code::kInvalid, "it is a whiteout that names no entry");
  }
  if (layers_ == 1 || LeadsThroughOwnLink(parts)) return {};
  const Result<Place> place = walker_.Find(parts, TreeWalker::Missing::kRefuse);
  // Where there is no such folder, there is nothing to remove.
  if (!place) return place.error().code == Code::kInvalid ? Result<>() : Failure(place.error());
  const std::string prefix = place->path.substr(0, place->path.size() - place->name.size());
  if (place->name != kOpaqueMarker) return RemoveLower(place->folder, name, prefix + name);
  if (!prefix.empty()) NoteOwn(std::string_view(prefix).substr(0, prefix.size() - 1));
  return EmptyLower(place->folder, prefix);
}

// A tool that turns a folder into a symlink may go on to list whiteouts for what the folder held.
// They are not meant for the link's target.
bool LayerWriter::LeadsThroughOwnLink(const std::vector<std::string>& parts) const {
  std::string path;
  for (const std::string& part : std::span(parts).first(parts.size() - 1)) {
    path += (path.empty() ? "" : "/") + part;
    if (!IsOwn(path)) return false;
    if (const Result<struct stat> info = top_.StatEntry(path); info && S_ISLNK(info->st_mode)) {
      return true;
    }
  }
  return false;
}

Result<> LayerWriter::RemoveLower(const Dir& parent, const std::string& name,
                                  const std::string& path) {
  if (!IsOwn(path)) return writer_.Erase(parent, name, path);
  const Result<Dir> folder = parent.OpenDir(name);
  if (folder) return EmptyLower(*folder, path + "/");
  const int reason = folder.error().system_error;
  if (reason == ENOTDIR || reason == ELOOP || reason == ENOENT) return {};
  return Failure(folder.error());
}

Result<> LayerWriter::EmptyLower(const Dir& folder, const std::string& prefix) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder.List());
  for (const std::string& name : names) {
    // Markers that come again and again must not make work without bound.
    if (IsOwn(prefix + name)) RETURN_IF_ERROR(budget_.AddEntry());
    RETURN_IF_ERROR(RemoveLower(folder, name, prefix + name));
  }
  return {};
}

void LayerWriter::NoteOwn(std::string_view path) {
  while (!path.empty() && own_.insert(std::hash<std::string_view>()(path)).second) {
    path = path.substr(0, path.contains('/') ? path.rfind('/') : 0);
  }
}

bool LayerWriter::IsOwn(std::string_view path) const {
  return own_.contains(std::hash<std::string_view>()(path));
}

}  // namespace bulkhead::helper
