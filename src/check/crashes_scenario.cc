// What survives when the daemon is killed again and again under load.

#include "base/ids.h"
#include "check/census.h"
#include "check/interrupts.h"
#include "check/parallel.h"
#include "check/scenarios.h"
#include "check/tenant_daemon.h"
#include "cli/client.h"
#include "cli/fields.h"
#include "control/timeline.h"

namespace bulkhead::check {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTenant = "steady";
constexpr size_t kSlots = 4;
constexpr size_t kClients = 4;
constexpr uint64_t kSeed = 1;
constexpr auto kTimeout = 1min;
constexpr auto kPollInterval = 10ms;

struct Acknowledged {
  std::string id;
  std::string mark;  // What its artifact must hold.
  uint64_t retries;
};

struct Tally {
  size_t missing = 0;
  size_t succeeded = 0;
  size_t retried = 0;
  size_t interrupted = 0;
};

Result<Acknowledged> Submit(ApiClient& client, uint64_t retries) {
  const std::string mark = RandomName();
  ASSIGN_OR_RETURN(
      const std::string id,
      client.Submit(fmt::format(
          R"({{"command":["sh","-c","printf {} >/output/mark; sleep 0.02"],"retries":{}}})", mark,
          retries)));
  return Acknowledged{id, mark, retries};
}

// Submits jobs two at a time, so that some are always queued, until the connection is lost.
Result<> KeepBusy(ApiClient& client, std::vector<Acknowledged>& jobs) {
  while (true) {
    for (const uint64_t retries : {0U, 2U}) {
      ASSIGN_OR_RETURN(jobs.emplace_back(), Submit(client, retries));
    }
    RETURN_IF_ERROR(client.Call("GET", cli::JobRoute(jobs.back().id, "?wait=true")));
  }
}

Result<> KillAfter(TenantDaemon& daemon, Clock::duration delay) {
  const Result<> slept = SleepUntil(Clock::now() + delay);
  // Killed during an interrupt, it would have no successor to clean up after it.
  if (slept) return daemon.Kill();
  daemon.Stop();
  return Failure(slept.error());
}

// The delay runs from the first acknowledgement, so that no machine is too slow to be under load.
Result<> KillUnderLoad(TenantDaemon& daemon, Clock::duration delay,
                       std::array<std::vector<Acknowledged>, kClients>& jobs) {
  RETURN_IF_ERROR(daemon.AwaitReady());
  std::vector<ApiClient> clients;
  while (clients.size() < kClients) {
    ASSIGN_OR_RETURN(ApiClient client, daemon.ClientOf(kTenant));
    clients.push_back(std::move(client));
  }
  ASSIGN_OR_RETURN(jobs[0].emplace_back(), Submit(clients[0], 2));
  return InParallel(kClients + 1, [&](size_t number) -> Result<> {
    if (number == kClients) return KillAfter(daemon, delay);
    const Error end = KeepBusy(clients[number], jobs[number]).error();
    if (end.code == Code::kUnavailable) return {};
    return Failure(end);
  });
}

Result<> Audit(ApiClient& client, const Acknowledged& job, Tally& tally) {
  const Result<json::value> result = client.Call("GET", cli::JobRoute(job.id, "?wait=true"));
  if (!result) {
    if (result.error().code != Code::kNotFound) return Within("job " + job.id, result.error());
    ++tally.missing;
    return {};
  }
  const uint64_t generation = cli::Count(*result, "generation");
  if (generation > job.retries + 1) {
    return Fail(Code::kInternal, "job {} ran more often than its retries allow", job.id);
  }
  if (generation > 1) ++tally.retried;
  if (cli::Text(*result, "outcome") == "lost" && generation == job.retries + 1 &&
      cli::List(*result, "artifacts").empty()) {
    ++tally.interrupted;
    return {};
  }
  RETURN_IF_ERROR(RequireSucceeded(*result));
  ASSIGN_OR_RETURN(const std::string mark,
                   client.Fetch("GET", cli::JobRoute(job.id, "/artifacts/mark")));
  if (mark != job.mark) return Fail(Code::kInternal, "job {} has the wrong artifact", job.id);
  ++tally.succeeded;
  return {};
}

// Jobs whose acknowledgement was cut off must end too.
Result<> AwaitIdle(ApiClient& client, pid_t daemon) {
  const Clock::time_point deadline = Clock::now() + kTimeout;
  while (true) {
    Census::ReapOrphans(daemon);
    ASSIGN_OR_RETURN(const json::value usage, client.Call("GET", "/v1/usage"));
    const auto is_zero = [&](const char* name) { return cli::Count(usage, name) == 0; };
    if (std::ranges::all_of(std::array{"running", "queued", "quarantined", "reserved_memory_bytes"},
                            is_zero)) {
      return {};
    }
    if (Clock::now() > deadline) {
      return Fail(Code::kTimedOut, "some jobs did not end: {}", JsonText(usage));
    }
    RETURN_IF_ERROR(SleepUntil(Clock::now() + kPollInterval));
  }
}

Result<Census::Things> StopAndFindLeaks(TenantDaemon& daemon, Census& census) {
  RETURN_IF_ERROR(daemon.AwaitFullPool());
  ASSIGN_OR_RETURN(Census::Things things, census.Take(daemon.pid()));
  for (const char* kind : {"process", "cgroup", "loop device"}) {
    if (things.contains(kind)) continue;
    return Fail(Code::kInternal, "no {} of a running daemon is seen, so no leak would be", kind);
  }
  daemon.Stop();
  const Clock::time_point deadline = Clock::now() + kTimeout;
  while (!things.empty() && Clock::now() < deadline) {
    RETURN_IF_ERROR(SleepUntil(Clock::now() + kPollInterval));
    ASSIGN_OR_RETURN(things, census.Take(0));
  }
  return things;
}

}  // namespace

Result<Findings> MeasureCrashes(const Workspace& workspace, size_t runs) {
  ASSIGN_OR_RETURN(TenantDaemon daemon, TenantDaemon::Start(workspace, {kTenant}, kSlots));
  Census census(daemon.state_folder());
  Dice dice(kSeed);
  std::array<std::vector<Acknowledged>, kClients> jobs;
  const size_t kills = 4 * runs;
  for (size_t kill = 1; kill <= kills; ++kill) {
    // Every fourth is aimed at the start and the recovery.
    const Result<> killed = kill % 4 == 2 ? KillAfter(daemon, dice.UpTo(50ms))
                                          : KillUnderLoad(daemon, dice.UpTo(400ms), jobs);
    if (!killed) return Within(fmt::format("at kill {}", kill), killed.error());
    census.NoteInstances();
    Census::ReapOrphans(0);
    RETURN_IF_ERROR(daemon.Launch());
  }

  RETURN_IF_ERROR(daemon.AwaitReady());
  ASSIGN_OR_RETURN(ApiClient client, daemon.ClientOf(kTenant));
  RETURN_IF_ERROR(AwaitIdle(client, daemon.pid()));
  Tally tally;
  size_t acknowledged = 0;
  for (const std::vector<Acknowledged>& own : jobs) {
    acknowledged += own.size();
    for (const Acknowledged& job : own) RETURN_IF_ERROR(Audit(client, job, tally));
  }
  ASSIGN_OR_RETURN(const Census::Things leaks, StopAndFindLeaks(daemon, census));

  Findings findings{.conditions = {{"kills", std::to_string(kills)},
                                   {"acknowledged", std::to_string(acknowledged)},
                                   {"succeeded", std::to_string(tally.succeeded)},
                                   {"interrupted", std::to_string(tally.interrupted)},
                                   {"retried", std::to_string(tally.retried)}}};
  size_t leaked = 0;
  for (const auto& [kind, names] : leaks) {
    leaked += names.size();
    findings.conditions.emplace_back("leaked " + kind, names.front());
  }
  findings.verdicts = {{"acknowledged jobs that are missing", Verdict::Kind::kAtMost, 0,
                        static_cast<double>(tally.missing), "jobs"},
                       {"leaks", Verdict::Kind::kAtMost, 0, static_cast<double>(leaked), "things"}};
  return findings;
}

}  // namespace bulkhead::check
