// Stored trees as erofs files, which a microVM can mount. Each is made once, and goes with its
// tree.
#pragma once

#include <set>
#include <string>

#include "runtime/workshop.h"

namespace bulkhead {

class PackedTrees {
 public:
  explicit PackedTrees(Workshop workshop) : workshop_(workshop) {}

  // Fills in the order's `file`, and gives it. An empty `tree` gives an empty path.
  Task<Result<std::string>> Pack(wire::MakeErofs order, std::function<bool()> abandoned);
  // Has each Pack ask its `abandoned` again.
  void Interrupt() { changed_->Notify(); }

 private:
  Task<Result<>> Make(wire::MakeErofs order, std::string path, std::function<bool()> abandoned);

  Workshop workshop_;
  std::set<std::string> making_;
  std::shared_ptr<Signal> changed_ = std::make_shared<Signal>();
};

}  // namespace bulkhead
