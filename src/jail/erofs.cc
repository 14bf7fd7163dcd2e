#include "jail/erofs.h"

#include <unistd.h>

#include "base/dir.h"
#include "jail/process.h"

namespace bulkhead::jail {

Result<> MakeErofs(const wire::MakeErofs& order) {
  ASSIGN_OR_RETURN(const Dir state, Dir::Open("."));
  ASSIGN_OR_RETURN(const Dir tree, state.OpenDir(order.tree));
  ASSIGN_OR_RETURN(const Fd file, state.OpenBeneath(order.file, O_RDWR | O_CREAT | O_EXCL));
  std::vector<std::string> command{"mkfs.erofs", "--quiet"};
  if (order.with_owner) {
    command.push_back(fmt::format("--force-uid={}", order.uid));
    command.push_back(fmt::format("--force-gid={}", order.gid));
  }
  command.insert(command.end(), {"/proc/self/fd/3", "/proc/self/fd/4"});
  RETURN_IF_ERROR(RunTool(command, "erofs-utils", {file.get(), tree.get()}));
  return Checked(fsync(file.get()), "cannot write a tree for a microVM");
}

}  // namespace bulkhead::jail
