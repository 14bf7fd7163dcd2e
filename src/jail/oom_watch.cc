#include "jail/oom_watch.h"

#include <sys/eventfd.h>
#include <unistd.h>

namespace bulkhead::jail {

Result<OomWatch> OomWatch::Create(const Cgroup& group) {
  const Dir& folder = group.folder(kMemory);
  if (group.unified()) {
    ASSIGN_OR_RETURN(Fd events, folder.OpenBeneath("memory.events", O_RDONLY));
    OomWatch watch(std::move(events), true);
    watch.Acknowledge();  // The file counts as changed until it has been read.
    return watch;
  }
  ASSIGN_OR_RETURN(Fd event, Own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot watch memory"));
  ASSIGN_OR_RETURN(const Fd control, folder.OpenBeneath("memory.oom_control", O_RDONLY));
  RETURN_IF_ERROR(
      folder.WriteFile("cgroup.event_control", fmt::format("{} {}", event.get(), control.get())));
  return OomWatch(std::move(event), false);
}

void OomWatch::Acknowledge() const {
  std::array<char, 512> ignored;
  if (unified_) lseek(fd_.get(), 0, SEEK_SET);
  [[maybe_unused]] const ssize_t got = read(fd_.get(), ignored.data(), ignored.size());
}

}  // namespace bulkhead::jail
