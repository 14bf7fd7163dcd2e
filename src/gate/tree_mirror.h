#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/dir.h"
#include "gate/tree_walk.h"

namespace bulkhead {

// Gives an entry that we created the owner, mode and times in `info`.
Result<> CopyAttributes(const struct stat& info, const Dir& parent, const std::string& name);

// Rebuilds the folders of a walk below a root that nobody else writes to.
class TreeMirror {
 public:
  explicit TreeMirror(const Dir& root) : root_(root) {}

  // Where the entry being visited belongs.
  const Dir& current() const { return open_.empty() ? root_ : open_.back(); }

  Result<> Enter(const TreeEntry& folder);
  // Attributes are set only now, because filling a folder changes its time.
  Result<> Leave(const TreeEntry& folder);
  // Gives the root the attributes of the walk's root.
  Result<> Finish(const Dir& source) const;

 private:
  const Dir& root_;
  std::vector<Dir> open_;
};

}  // namespace bulkhead
