// The cell of bulkhead-helper, which loads its own seccomp filter once its libraries are in.
#include <sys/socket.h>

#include "base/one_id.h"
#include "jail/furnishings.h"
#include "jail/mounts.h"
#include "jail/occupant.h"

namespace bulkhead::jail {
namespace {

// Room for a decompressor's window and a large zip's index.
constexpr wire::Resources kResources{.memory = uint64_t{1} << 30, .millicpus = 1000, .pids = 4};

class Helper final : public Occupant {
 public:
  Helper(Cell& cell, wire::StartHelper order, Fd archive)
      : cell_(cell), order_(std::move(order)), archive_(std::move(archive)) {}

  Result<Fd> Start() override {
    RETURN_IF_ERROR(cell_.Build(kResources));
    ASSIGN_OR_RETURN(FdPair control, MakeSocketPair(SOCK_SEQPACKET));
    ASSIGN_OR_RETURN(const Dir state, Dir::Open("."));
    ASSIGN_OR_RETURN(const Dir stored, state.OpenDir(order_.target));
    // A mount of its own: ".." stops at its top, and what the helper makes is stored with the
    // ids that it sees.
    ASSIGN_OR_RETURN(mount_, CloneMount(stored.fd(), kInert | MOUNT_ATTR_NOEXEC));
    const uint32_t id = order_.as_root ? 0 : wire::kInputOwner;
    RETURN_IF_ERROR(HasOneId() ? cell_.NameOneId(id, id) : MapIds(mount_, cell_.user_namespace()));
    ASSIGN_OR_RETURN(const Dir target, mount_.OpenDir("."));
    RETURN_IF_ERROR(cell_.Admit({.program = cell_.instance().helper_program,
                                 .arguments = {"bulkhead-helper"},
                                 .fds = {control.second.get(), archive_.get(), target.get()},
                                 .id = id,
                                 .capabilities = order_.as_root ? wire::kFileCapabilities : 0,
                                 .furnish = AddHostPrograms}));
    RETURN_IF_ERROR(cell_.process().AwaitBody());
    return std::move(control.first);
  }

 private:
  Cell& cell_;
  wire::StartHelper order_;
  Fd archive_;
  Dir mount_;
};

}  // namespace

std::unique_ptr<Occupant> MakeHelper(Cell& cell, const wire::StartHelper& order, Fd archive) {
  return std::make_unique<Helper>(cell, order, std::move(archive));
}

}  // namespace bulkhead::jail
