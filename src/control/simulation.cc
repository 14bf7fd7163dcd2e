// The tenants, the operator and the bad luck of a simulated history.
#include "control/simulation.h"

#include "control/simulated_daemon.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

constexpr int kActs = 1500;
constexpr size_t kMostUnfinished = 40;
constexpr uint64_t kTenants = 4;
// Once nothing more is asked, far more than the unfinished jobs can need.
constexpr uint64_t kMostEvents = 100'000;

TenantId TenantNumber(uint64_t number) { return {fmt::format("t{}", number)}; }

class History {
 public:
  History(uint64_t seed, Coverage& coverage, WiringFault fault)
      : dice_(seed), coverage_(coverage), daemon_(timeline_, dice_, world_, coverage, fault) {}

  Result<> Play() {
    world_.Configure(DrawSettings());
    daemon_.Start();
    Act(kActs);
    for (uint64_t step = 0; step < kMostEvents && world_.verdict(); ++step) {
      // Stops that are never confirmed are all that may need the operator.
      if (!timeline_.Step() && !ReleaseOne()) break;
      ++coverage_.events;
      world_.CheckLimits();
    }
    world_.CheckAtRest(daemon_.reserved());
    return world_.verdict();
  }

 private:
  Resources DrawResources(uint64_t least, uint64_t most) {
    return {dice_.Between(least, most) * 500, dice_.Between(least, most) << 28,
            dice_.Between(least, most) << 30};
  }

  SimulatedSettings DrawSettings() {
    SimulatedSettings settings{{DrawResources(8, 24), DrawResources(0, 3)}};
    for (uint64_t number = 1; number <= kTenants; ++number) {
      Quota& quota = settings.quotas[TenantNumber(number)];
      quota.weight = static_cast<double>(dice_.Between(1, 4));
      if (dice_.OneIn(3)) quota.max_running = dice_.Between(1, 3);
      if (dice_.OneIn(3)) quota.most.millicpus = DrawResources(2, 8).millicpus;
      if (dice_.OneIn(3)) quota.most.memory = DrawResources(2, 8).memory;
      if (dice_.OneIn(4)) quota.guaranteed = DrawResources(0, 2);
    }
    return settings;
  }

  JobRequest DrawRequest() {
    JobRequest request{.bid = {TenantNumber(dice_.Between(1, kTenants)),
                               dice_.OneIn(2) ? Queue::kBatch : Queue::kInteractive,
                               DrawResources(1, dice_.OneIn(10) ? 12 : 3), 1s + dice_.UpTo(4s)}};
    if (dice_.OneIn(2)) request.policy.retries = static_cast<uint32_t>(dice_.Between(1, 3));
    request.policy.publish_always = dice_.OneIn(4);
    if (dice_.OneIn(5)) request.queue_timeout = dice_.UpTo(5s);
    return request;
  }

  std::optional<size_t> DrawJob(JobState state) {
    const std::vector<size_t> jobs = daemon_.JobsIn(state);
    if (jobs.empty()) return std::nullopt;
    return jobs[dice_.Between(0, jobs.size() - 1)];
  }

  bool ReleaseOne() {
    const std::optional<size_t> job = DrawJob(JobState::kQuarantined);
    if (job) daemon_.Release(*job);
    return job.has_value();
  }

  void Act(int acts_left) {
    if (acts_left > 0) timeline_.After(dice_.UpTo(400ms), [=, this] { Act(acts_left - 1); });
    const uint64_t roll = dice_.Between(1, 100);
    if (roll <= 1) {
      ++coverage_.reloads;
      world_.Configure(DrawSettings());
      if (daemon_.is_up()) daemon_.Reload();
    } else if (!daemon_.is_up()) {
      return;
    } else if (roll <= 3) {
      ++coverage_.crashes;
      daemon_.Crash();
      timeline_.After(dice_.UpTo(1s), [this] { daemon_.Start(); });
    } else if (roll <= 6) {
      ReleaseOne();
    } else if (roll <= 22) {
      const auto state = static_cast<JobState>(dice_.Between(0, kJobStateNames.size() - 1));
      if (const std::optional<size_t> job = DrawJob(state)) daemon_.Cancel(*job);
    } else if (daemon_.job_count() < kMostUnfinished) {
      daemon_.Submit(world_.Ask(DrawRequest()));
    }
  }

  Timeline timeline_;
  Dice dice_;
  Coverage& coverage_;
  SimulatedWorld world_{timeline_};
  SimulatedDaemon daemon_;
};

}  // namespace

Result<> Simulate(uint64_t seed, Coverage& coverage, WiringFault fault) {
  const Result<> played = History(seed, coverage, fault).Play();
  if (!played) return Within(fmt::format("seed {}", seed), played.error());
  return {};
}

}  // namespace bulkhead
