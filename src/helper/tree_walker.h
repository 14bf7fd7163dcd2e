// Finds an entry's place in the tree. The kernel is never let follow a symlink: for a root, the
// links are read and followed here, as though the tree were "/".
#pragma once

#include <span>
#include <string>

#include "base/dir.h"
#include "helper/budget.h"

namespace bulkhead::helper {

struct Place {
  Dir folder;
  std::string name;
  std::string path;  // From the top of the tree, with no symlink in it.
};

class TreeWalker {
 public:
  enum class Missing : uint8_t { kRefuse, kCreate };

  // `top` and `budget` must outlive it.
  TreeWalker(const Dir& top, wire::TreeKind kind, Budget& budget)
      : top_(top), kind_(kind), budget_(budget) {}

  // `parts` come from ParseEntryName and are not empty. The last one is not looked at.
  Result<Place> Find(std::span<const std::string> parts, Missing missing);

 private:
  struct Position {
    Dir folder;
    std::vector<std::string> parts;
    size_t link_parts = 0;  // How many parts the links on the way have added.
  };

  Result<> Step(Position& at, const std::string& name, Missing missing);
  Result<> FollowLink(Position& at, const std::string& name, Missing missing);
  Result<> CreateImplied(Position& at, const std::string& name);
  Result<> Reopen(Position& at) const;

  const Dir& top_;
  wire::TreeKind kind_;
  Budget& budget_;
};

}  // namespace bulkhead::helper
