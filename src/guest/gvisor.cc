// The agent under the Sentry. The jail mounts the job's root on the host, where the Sentry sees it
// arrive below a folder that it shares.
#include <sys/klog.h>

#include <array>

#include "guest/habitat.h"

namespace bulkhead::guest {
namespace {

class Gvisor final : public Habitat {
 public:
  // The Sentry makes up a kernel log that names it. Linux would refuse us its own.
  wire::Hello Describe() const override {
    constexpr int kReadAll = 3;
    wire::Hello hello = Habitat::Describe();
    std::array<char, 4096> log{};
    klogctl(kReadAll, log.data(), log.size() - 1);
    if (std::string_view(log.data()).contains("Starting gVisor"))
      hello.kernel = wire::kSentryKernel;
    return hello;
  }

  Result<> Furnish(const wire::Furnish& furnish) override {
    // Reaching the host's limit would crash the Sentry. This one gives EAGAIN.
    bounds().max_processes = furnish.pids;
    constexpr std::array kMounts{"/proc", "/dev", "/dev/pts", "/dev/shm"};
    return EnterJobRoot(wire::kGvisorJobRoot, kMounts, /*with_submounts=*/false);
  }
};

}  // namespace

std::unique_ptr<Habitat> MakeGvisorHabitat() { return std::make_unique<Gvisor>(); }

}  // namespace bulkhead::guest
