// bulkhead-guest: PID 1 of every sandbox.
//
//   bulkhead-guest cgroup2        descriptor 4 is the workload's cgroup
//   bulkhead-guest cgroup1 N      the N descriptors from 4 on are its `tasks` files
#include <fcntl.h>
#include <sys/prctl.h>

#include <cstdlib>
#include <span>

#include "guest/agent.h"
#include "wire/frames.h"

namespace bulkhead::guest {
namespace {

Result<Fd> Inherit(int number) {
  RETURN_IF_ERROR(Checked(fcntl(number, F_SETFD, FD_CLOEXEC), "a descriptor is missing"));
  return Fd(number);
}

Result<WorkloadCgroup> InheritCgroup(std::span<char*> arguments) {
  constexpr int kFirst = wire::kGuestStreamFd + 1;
  const std::string_view mode = arguments.empty() ? "" : arguments[0];
  WorkloadCgroup cgroup;
  if (mode == "cgroup2") {
    ASSIGN_OR_RETURN(cgroup.folder, Inherit(kFirst));
  } else if (mode == "cgroup1" && arguments.size() == 2) {
    for (int i = 0; i < std::atoi(arguments[1]); ++i) {
      ASSIGN_OR_RETURN(cgroup.task_files.emplace_back(), Inherit(kFirst + i));
    }
  } else {
    return Fail(Code::kInvalid, "bulkhead-guest is started by bulkhead-jail, not by hand");
  }
  return cgroup;
}

Result<> Serve(const Fd& stream, std::span<char*> arguments) {
  RETURN_IF_ERROR(Checked(prctl(PR_SET_DUMPABLE, 0UL), "cannot make the agent undumpable"));
  prctl(PR_SET_NAME, "bulkhead-guest");
  ASSIGN_OR_RETURN(WorkloadCgroup cgroup, InheritCgroup(arguments));
  return Agent(stream, std::move(cgroup)).Run();
}

}  // namespace
}  // namespace bulkhead::guest

int main(int argc, char** argv) {
  using namespace bulkhead;
  const Result<Fd> stream = guest::Inherit(wire::kGuestStreamFd);
  if (!stream) return 2;
  const Result<> served = guest::Serve(*stream, std::span(argv, argc).subspan(1));
  if (served) return 0;
  std::string last_words;
  wire::AppendFrame(last_words, wire::GuestMessage(wire::Fault{served.error().message}));
  return WriteAll(*stream, last_words) ? 1 : 2;
}
