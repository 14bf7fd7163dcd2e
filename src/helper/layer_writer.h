// Lays an image's layers over each other in one folder, as the OCI specification describes.
#pragma once

#include <string>
#include <unordered_set>

#include "helper/tree_writer.h"

namespace bulkhead::helper {

class LayerWriter {
 public:
  // `top` and `budget` must outlive it.
  LayerWriter(const Dir& top, Budget& budget);

  // Call it before each layer's entries.
  void BeginLayer();
  Result<> Add(const Entry& entry, ArchiveReader& reader);
  // After the last layer.
  Result<> Finish() { return writer_.Finish(); }

 private:
  Result<> ApplyWhiteout(const std::vector<std::string>& parts);
  // Removes what earlier layers put at `path`, or in `folder`, and spares this layer's own.
  Result<> RemoveLower(const Dir& parent, const std::string& name, const std::string& path);
  Result<> EmptyLower(const Dir& folder, const std::string& prefix);
  bool LeadsThroughOwnLink(const std::vector<std::string>& parts) const;
  void NoteOwn(std::string_view path);
  bool IsOwn(std::string_view path) const;

  const Dir& top_;
  Budget& budget_;
  TreeWalker walker_;
  TreeWriter writer_;
  size_t layers_ = 0;
  // Hashes of the paths that this layer has made, and of their folders. Whole paths would take
  // several times the memory, and an image that made two collide would only spoil itself.
  std::unordered_set<size_t> own_;
};

}  // namespace bulkhead::helper
