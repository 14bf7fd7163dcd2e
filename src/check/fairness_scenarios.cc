// What one tenant's load costs another.

#include <mutex>

#include "check/parallel.h"
#include "check/scenarios.h"
#include "check/tenant_daemon.h"
#include "cli/client.h"
#include "cli/fields.h"
#include "control/playback.h"

namespace bulkhead::check {
namespace {

using namespace std::chrono_literals;

constexpr size_t kSlots = 4;
constexpr size_t kBatchSlots = 3;
// It holds its slot until it is cancelled.
constexpr std::string_view kBuild =
    R"({"command":["sleep","600"],"queue":"batch","queue_timeout":"30m"})";
constexpr std::string_view kInteractiveJob = R"({"command":["/bin/true"],"queue_timeout":"1m"})";
constexpr std::string_view kBatchJob = R"({"command":["/bin/true"],"queue":"batch"})";

Result<> RequireFlood(ApiClient& flood, size_t builds) {
  ASSIGN_OR_RETURN(const json::value usage, flood.Call("GET", "/v1/usage"));
  if (cli::Count(usage, "running") == kBatchSlots &&
      cli::Count(usage, "queued") == builds - kBatchSlots) {
    return {};
  }
  return Fail(Code::kInternal, "{} builds do not fill the batch queue: {}", builds,
              JsonText(usage));
}

// Whether the other tenant's batch job starts when one running build is cancelled.
Result<bool> GetsNextSlot(ApiClient& flood, ApiClient& other, std::string_view running_build) {
  ASSIGN_OR_RETURN(const json::value waiting, other.Call("POST", "/v1/jobs", kBatchJob));
  if (cli::Text(waiting, "state") != "queued") {
    return Fail(Code::kInternal, "a batch job started although the builds held every slot");
  }
  const std::string route = cli::JobRoute(cli::Text(waiting, "id"));
  RETURN_IF_ERROR(flood.Call("POST", cli::JobRoute(running_build, "/cancel?wait=true")));
  ASSIGN_OR_RETURN(const json::value after, other.Call("GET", route));
  if (cli::Text(after, "state") == "queued") {
    RETURN_IF_ERROR(other.Call("POST", route + "/cancel?wait=true"));
    return false;
  }
  ASSIGN_OR_RETURN(const json::value result, other.Call("GET", route + "?wait=true"));
  RETURN_IF_ERROR(RequireSucceeded(result));
  return true;
}

// The wait of a job that comes half a minute after builds of a minute each.
Series SimulateWait(std::string name, size_t builds, const TenantId& tenant, Queue queue) {
  constexpr Clock::duration kArrival = 30s;
  std::vector<Arrival> jobs(builds, {{{"flood"}, Queue::kBatch, {1}, 10min}, 1min});
  jobs.push_back({{tenant, queue, {1}, 10min}, 1s, kArrival});
  const Clock::duration start = PlayBack({{kSlots}, {kSlots - kBatchSlots}}, {}, jobs).back();
  return {std::move(name), {Milliseconds(start - kArrival)}};
}

struct Rival {
  std::string_view tenant;
  std::string_view job;
};

// Taking turns would give the second far more. Either has clients enough to fill every slot twice.
constexpr std::array<Rival, 2> kRivals{
    {{"short", R"({"command":["sleep","0.05"]})"}, {"long", R"({"command":["sleep","0.15"]})"}}};
constexpr size_t kClientsEach = 3 * kSlots;

// A job's hold on its slot, in milliseconds since the load began.
struct Hold {
  size_t rival;
  double from;
  double until;
};

// In the order of their ends. After `jobs` of them the load drains.
Result<std::vector<Hold>> Saturate(const TenantDaemon& daemon, size_t jobs) {
  std::mutex mutex;
  std::vector<Hold> holds;
  const Clock::time_point start = Clock::now();
  RETURN_IF_ERROR(InParallel(kClientsEach * kRivals.size(), [&](size_t number) -> Result<> {
    const size_t rival = number % kRivals.size();
    ASSIGN_OR_RETURN(ApiClient client, daemon.ClientOf(std::string(kRivals[rival].tenant)));
    while (true) {
      ASSIGN_OR_RETURN(const json::value result, client.Run(kRivals[rival].job));
      ASSIGN_OR_RETURN(const double total, TimingOf(result, "total"));
      ASSIGN_OR_RETURN(const double queued, TimingOf(result, "queue"));
      const std::scoped_lock lock(mutex);
      const double now = Milliseconds(Clock::now() - start);
      holds.push_back({rival, now - (total - queued), now});
      if (holds.size() >= jobs) return {};
    }
  }));
  return holds;
}

}  // namespace

Result<Findings> MeasureQueue(const Workspace& workspace, size_t runs) {
  ASSIGN_OR_RETURN(const TenantDaemon daemon, TenantDaemon::Start(workspace, {"flood", "other"},
                                                                  kSlots, kSlots - kBatchSlots));
  ASSIGN_OR_RETURN(ApiClient flood, daemon.ClientOf("flood"));
  std::vector<std::string> builds(10 * runs);
  for (std::string& id : builds) {
    ASSIGN_OR_RETURN(id, flood.Submit(kBuild));
  }
  RETURN_IF_ERROR(RequireFlood(flood, builds.size()));

  ASSIGN_OR_RETURN(ApiClient other, daemon.ClientOf("other"));
  Series waits{"interactive"};
  for (size_t run = 0; run < 10 * runs; ++run) {
    ASSIGN_OR_RETURN(const json::value result, other.Run(kInteractiveJob));
    ASSIGN_OR_RETURN(waits.samples_ms.emplace_back(), TimingOf(result, "queue"));
    RETURN_IF_ERROR(RequireFlood(flood, builds.size()));
  }
  double overtaken = 0;
  for (size_t run = 0; run < runs; ++run) {
    ASSIGN_OR_RETURN(const bool was_next, GetsNextSlot(flood, other, builds[run]));
    if (!was_next) ++overtaken;
    RETURN_IF_ERROR(RequireFlood(flood, builds.size() - run - 1));
  }
  return Findings{
      {waits, SimulateWait("simulated interactive", builds.size(), {"other"}, Queue::kInteractive),
       SimulateWait("simulated same queue", builds.size(), {"other"}, Queue::kBatch),
       SimulateWait("simulated arrival order", builds.size(), {"flood"}, Queue::kBatch)},
      {{"an interactive job's wait at p99", Verdict::Kind::kUnder, 10,
        Percentile(waits.samples_ms, 99), "ms"},
       {"batch jobs that missed the next free slot", Verdict::Kind::kAtMost, 0, overtaken, "jobs"}},
      {{"builds", std::to_string(builds.size())}, {"batch_jobs", std::to_string(runs)}}};
}

Result<Findings> MeasureShares(const Workspace& workspace, size_t runs) {
  ASSIGN_OR_RETURN(
      const TenantDaemon daemon,
      TenantDaemon::Start(
          workspace, {std::string(kRivals[0].tenant), std::string(kRivals[1].tenant)}, kSlots));
  const size_t jobs = 20 * runs;
  ASSIGN_OR_RETURN(const std::vector<Hold> holds, Saturate(daemon, jobs));
  const double end = holds[jobs - 1].until;
  std::array<double, 2> shares{};
  for (const Hold& hold : holds) {
    shares[hold.rival] +=
        100 * (std::min(hold.until, end) - std::min(hold.from, end)) / (end * kSlots);
  }
  const auto [less, more] = std::ranges::minmax(shares);
  Findings findings{.verdicts = {{"the gap between the shares", Verdict::Kind::kAtMost, 5,
                                  100 * (more - less) / more, "%"}},
                    .conditions = {{"jobs", std::to_string(jobs)}}};
  for (size_t rival = 0; rival < kRivals.size(); ++rival) {
    findings.conditions.emplace_back(fmt::format("{}_percent_of_capacity", kRivals[rival].tenant),
                                     fmt::format("{:.2f}", shares[rival]));
  }
  return findings;
}

}  // namespace bulkhead::check
