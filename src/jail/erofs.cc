#include "jail/erofs.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/escape.h"
#include "jail/furnishings.h"
#include "jail/mounts.h"

namespace bulkhead::jail {
namespace {

// It holds a record of every entry in memory.
constexpr wire::Resources kResources{.memory = uint64_t{4} << 30, .millicpus = 1000, .pids = 4};
constexpr int kTimeoutMinutes = 30;

Result<> AddStored(const Dir& root, const char* name, const std::string& path, unsigned attributes,
                   const Fd* user_namespace) {
  ASSIGN_OR_RETURN(const Dir state, Dir::Open("."));
  ASSIGN_OR_RETURN(const Dir stored, state.OpenDir(path));
  ASSIGN_OR_RETURN(const Dir mount,
                   CloneMount(stored.fd(), kInert | MOUNT_ATTR_NOEXEC | attributes));
  if (user_namespace != nullptr) RETURN_IF_ERROR(MapIds(mount, *user_namespace));
  RETURN_IF_ERROR(MakeFolder(root, name));
  return AttachMount(mount, root, name);
}

Result<> AwaitExit(Cell& cell, const Fd& asker) {
  std::array<pollfd, 2> watched{{{.fd = cell.process().pidfd().get(), .events = POLLIN},
                                 {.fd = asker.get(), .events = POLLRDHUP}}};
  TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), kTimeoutMinutes * 60'000));
  if (watched[0].revents == 0) {
    return Fail(Code::kTimedOut, "mkfs.erofs took over {} minutes", kTimeoutMinutes);
  }
  const int status = cell.process().Wait();
  if (status == 0) return {};
  const std::string complaint = cell.Complaint();
  return Fail(complaint.contains("No space left") ? Code::kNoSpace : Code::kInternal,
              "mkfs.erofs failed with status {}: {}", status, EscapeLine(complaint));
}

}  // namespace

Result<> MakeErofs(Cell& cell, const wire::MakeErofs& order, const Fd& asker) {
  ASSIGN_OR_RETURN(const Fd program, OpenPath("/usr/bin/mkfs.erofs", O_PATH));
  RETURN_IF_ERROR(cell.Build(kResources));
  const size_t slash = order.file.rfind('/');
  std::vector<std::string> command{"mkfs.erofs", "--quiet"};
  if (order.with_owner) {
    command.push_back(fmt::format("--force-uid={}", order.uid));
    command.push_back(fmt::format("--force-gid={}", order.gid));
  }
  command.insert(command.end(), {"/out" + order.file.substr(slash), "/tree"});

  // Only CAP_SYS_ADMIN on the host shows an overlay's marks. The filter leaves it no call with
  // which to mount, or to enter a namespace.
  const Fd* ids = order.with_marks ? nullptr : &cell.user_namespace();
  RETURN_IF_ERROR(cell.Admit(
      {.program = program,
       .arguments = std::move(command),
       .capabilities = 1U << CAP_DAC_OVERRIDE | (order.with_marks ? 1U << CAP_SYS_ADMIN : 0),
       .keeps_host_ids = order.with_marks,
       .filter = &cell.instance().container_filter,
       .heard = true,
       .furnish = [&](const Dir& root) -> Result<> {
         RETURN_IF_ERROR(AddHostPrograms(root));
         RETURN_IF_ERROR(AddStored(root, "tree", order.tree, MOUNT_ATTR_RDONLY, ids));
         return AddStored(root, "out", order.file.substr(0, slash), 0, ids);
       }}));
  RETURN_IF_ERROR(cell.process().AwaitBody());
  RETURN_IF_ERROR(AwaitExit(cell, asker));

  ASSIGN_OR_RETURN(const Dir state, Dir::Open("."));
  ASSIGN_OR_RETURN(const Fd file, state.OpenBeneath(order.file, O_RDONLY | O_NONBLOCK));
  return Checked(fsync(file.get()), "cannot write a tree for a microVM");
}

}  // namespace bulkhead::jail
