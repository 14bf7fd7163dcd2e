#include "jail/freezer.h"

#include <poll.h>

#include <array>

#include "base/clock.h"

namespace bulkhead::jail {

Result<> SetFrozen(const Dir& group, bool frozen) {
  constexpr std::chrono::seconds kPatience{20};
  ASSIGN_OR_RETURN(const Fd events, group.OpenBeneath("cgroup.events", O_RDONLY));
  RETURN_IF_ERROR(group.WriteFile("cgroup.freeze", frozen ? "1" : "0"));
  if (!frozen) return {};
  for (const Clock::time_point deadline = Clock::now() + kPatience; Clock::now() < deadline;) {
    std::array<char, 256> text;
    const size_t size = ReadAt(events, text, 0).value_or(0);
    if (std::string_view(text.data(), size).contains("frozen 1")) return {};
    // The kernel spaces its notices out by more than this.
    pollfd changed{.fd = events.get(), .events = POLLPRI};
    poll(&changed, 1, 1);
  }
  RETURN_IF_ERROR(SetFrozen(group, false));
  return Fail(Code::kTimedOut, "the sandbox did not freeze within {} seconds", kPatience.count());
}

}  // namespace bulkhead::jail
