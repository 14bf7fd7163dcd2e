#include "runtime/microvm/packed_trees.h"

#include "base/rollback.h"
#include "store/layout.h"

namespace bulkhead {

Task<Result<std::string>> PackedTrees::Pack(wire::MakeErofs order,
                                            std::function<bool()> abandoned) {
  if (order.tree.empty()) co_return "";
  const std::string owner = order.with_owner ? fmt::format("{}-{}", order.uid, order.gid) : "as-is";
  const std::string path = fmt::format("{}/{}.erofs", DerivedPath(order.tree), owner);
  co_await changed_->Until([&] { return !making_.contains(path) || abandoned(); });
  if (abandoned()) co_return Fail(Code::kCancelled, "the sandbox was stopped");
  if (workshop_.storage.state().StatEntry(path)) co_return path;

  making_.insert(path);
  const Rollback done([&] {
    making_.erase(path);
    changed_->Notify();
  });
  if (const Result<> made = co_await Make(std::move(order), path, abandoned); !made) {
    co_return Within("cannot pack files for a microVM", made.error());
  }
  co_return path;
}

Task<Result<>> PackedTrees::Make(wire::MakeErofs order, std::string path,
                                 std::function<bool()> abandoned) {
  Storage& storage = workshop_.storage;
  const Dir& state = storage.state();
  CO_RETURN_IF_ERROR(storage.CheckSpace());
  CO_ASSIGN_OR_RETURN(const OwnedFolder staged, storage.MakeFolder());
  order.file = staged.path() + "/tree.erofs";
  CO_RETURN_IF_ERROR(co_await workshop_.jail.Run(order, changed_, std::move(abandoned)));
  // It may have been erased meanwhile, and then no copy must stay.
  CO_RETURN_IF_ERROR(state.StatEntry(order.tree));
  CO_RETURN_IF_ERROR(state.MakeDirs(DerivedPath(order.tree)));
  co_return state.Move(order.file, state, path);
}

}  // namespace bulkhead
