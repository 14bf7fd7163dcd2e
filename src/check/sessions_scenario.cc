// What a session costs: a command in it, a short life, and its memory in a crowd.

#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "base/rollback.h"
#include "check/interrupts.h"
#include "check/peers.h"
#include "check/process_usage.h"
#include "check/scenarios.h"
#include "check/tenant_daemon.h"
#include "cli/fields.h"
#include "model/units.h"

namespace bulkhead::check {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTenant = "agent";
constexpr size_t kLargestCrowd = 2000;
constexpr size_t kWarmUpRounds = 3;
constexpr auto kSpacing = 100ms;
// The crowd is overcommitted, so only this keeps it from the machine's last memory.
constexpr uint64_t kLeastAvailableBytes = 512 * kMiB;

struct Session {
  std::string route;
  std::string job;
};

Result<Session> Create(ApiClient& client, std::string_view body = "{}") {
  ASSIGN_OR_RETURN(const json::value session, client.Call("POST", "/v1/sessions", body));
  return Session{"/v1/sessions/" + cli::Text(session, "id"), cli::Text(session, "job")};
}

// Gives its standard output.
Result<std::string> Exec(ApiClient& client, const Session& session,
                         std::string_view body = R"({"command":["/bin/true"]})") {
  ASSIGN_OR_RETURN(const json::value result, client.Call("POST", session.route + "/exec", body));
  RETURN_IF_ERROR(RequireSucceeded(result));
  return cli::Text(result, "stdout");
}

Result<> ForkAndExec() {
  const pid_t child = fork();
  RETURN_IF_ERROR(Checked(child, "cannot fork"));
  if (child == 0) {
    execle("/bin/true", "true", nullptr, std::array<char*, 1>{}.data());
    _exit(1);
  }
  int status = 0;
  if (waitpid(child, &status, 0) == child && status == 0) return {};
  return Fail(Code::kInternal, "/bin/true failed");
}

template <typename Work>
Result<> Sample(Series& series, size_t round, Work work) {
  const Clock::time_point start = Clock::now();
  RETURN_IF_ERROR(work());
  if (round >= kWarmUpRounds) series.samples_ms.push_back(Milliseconds(Clock::now() - start));
  return {};
}

Result<> MeasureCommands(const TenantDaemon& daemon, size_t rounds, Findings& findings) {
  ASSIGN_OR_RETURN(ApiClient client, daemon.ClientOf(kTenant));
  ASSIGN_OR_RETURN(const Session session, Create(client));
  RETURN_IF_ERROR(daemon.AwaitFullPool());
  Series ours{"command"};
  Series bare{"fork and exec"};
  for (size_t round = 0; round < kWarmUpRounds + rounds; ++round) {
    RETURN_IF_ERROR(Sample(ours, round, [&] { return Exec(client, session); }));
    RETURN_IF_ERROR(Sample(bare, round, ForkAndExec));
  }
  RETURN_IF_ERROR(client.Fetch("DELETE", session.route));
  findings.verdicts.push_back({"command against fork and exec", Verdict::Kind::kAtMost, 3,
                               Median(ours.samples_ms) / Median(bare.samples_ms), "times"});
  findings.series.insert(findings.series.end(), {ours, bare});
  return {};
}

Result<> MeasureLives(const Workspace& workspace, const TenantDaemon& daemon, size_t rounds,
                      Findings& findings) {
  Series ours{"whole session"};
  Series runc{"runc"};
  const Result<PeerCalls> peer = SetUpRunc(workspace);
  const Rollback clean_up([&] {
    if (peer && peer->clean_up) RunToCleanUp(*peer->clean_up);
  });
  if (const Result<double> tried = peer ? Time(peer->run) : Failure(peer.error()); !tried) {
    runc.not_measured = tried.error().message;
  }
  // Each call leaves work behind, which must not fall into the other's time.
  const auto settle = [&]() -> Result<> {
    RETURN_IF_ERROR(daemon.AwaitFullPool());
    return SleepUntil(Clock::now() + kSpacing);
  };
  ASSIGN_OR_RETURN(ApiClient client, daemon.ClientOf(kTenant));
  for (size_t round = 0; round < kWarmUpRounds + rounds; ++round) {
    RETURN_IF_ERROR(settle());
    Session session;
    RETURN_IF_ERROR(Sample(ours, round, [&]() -> Result<std::string> {
      ASSIGN_OR_RETURN(session, Create(client));
      RETURN_IF_ERROR(Exec(client, session));
      return client.Fetch("DELETE", session.route);
    }));
    ASSIGN_OR_RETURN(const json::value job,
                     client.Call("GET", "/v1/jobs/" + session.job + "?wait=true"));
    if (!cli::Flag(cli::Field(job, "record"), "pooled")) {
      return Fail(Code::kUnavailable, "a session did not come from the pool");
    }
    if (!runc.not_measured.empty()) continue;
    RETURN_IF_ERROR(settle());
    ASSIGN_OR_RETURN(const double elapsed, Time(peer->run));
    if (round >= kWarmUpRounds) runc.samples_ms.push_back(elapsed);
  }
  findings.series.insert(findings.series.end(), {ours, runc});
  findings.verdicts.push_back(Judge({ours.name, runc.name, 3}, findings.series));
  return {};
}

struct Memory {
  double processes = 0;
  double kernel = 0;
};

Result<Memory> MemoryAtRest(const TenantDaemon& daemon) {
  RETURN_IF_ERROR(daemon.AwaitFullPool());
  RETURN_IF_ERROR(SleepUntil(Clock::now() + 500ms));
  ASSIGN_OR_RETURN(const uint64_t processes, ProportionalBytesOfTree(daemon.pid()));
  Memory memory{static_cast<double>(processes)};
  for (const char* label : {"Slab:", "KernelStack:", "PageTables:", "Percpu:"}) {
    ASSIGN_OR_RETURN(const uint64_t bytes, MachineBytes(label));
    memory.kernel += static_cast<double>(bytes);
  }
  return memory;
}

Result<Session> CreateSmall(ApiClient& client, size_t number) {
  ASSIGN_OR_RETURN(const uint64_t available, MachineBytes("MemAvailable:"));
  if (available < kLeastAvailableBytes) return Fail(Code::kBusy, "the machine is short of memory");
  return Create(client, fmt::format(R"({{"env":{{"NUMBER":"{}"}},"idle":"0","limits":)"
                                    R"({{"memory":"32m","disk":"32m","pids":32}}}})",
                                    number));
}

Result<> MeasureCrowd(const TenantDaemon& daemon, size_t wanted, Findings& findings) {
  ASSIGN_OR_RETURN(const Memory before, MemoryAtRest(daemon));
  ASSIGN_OR_RETURN(ApiClient client, daemon.ClientOf(kTenant));
  const Clock::time_point start = Clock::now();
  std::vector<Session> crowd;
  while (crowd.size() < wanted) {
    Result<Session> session = CreateSmall(client, crowd.size());
    if (!session && (crowd.empty() || InterruptIsPending())) return Failure(session.error());
    if (!session) {
      findings.conditions.emplace_back("stopped_by", session.error().message);
      break;
    }
    crowd.push_back(std::move(*session));
  }
  const double seconds = Milliseconds(Clock::now() - start) / 1000;

  Series answers{"command in the crowd"};
  for (size_t number = 0; number < crowd.size(); ++number) {
    const Clock::time_point asked = Clock::now();
    const Result<std::string> said =
        Exec(client, crowd[number], R"({"command":["printenv","NUMBER"]})");
    if (said == fmt::format("{}\n", number)) {
      answers.samples_ms.push_back(Milliseconds(Clock::now() - asked));
    } else if (answers.not_measured.empty()) {
      answers.not_measured = said ? "a session gave a wrong answer" : said.error().message;
      findings.conditions.emplace_back("first_failure", answers.not_measured);
    }
  }
  ASSIGN_OR_RETURN(const Memory after, MemoryAtRest(daemon));
  ASSIGN_OR_RETURN(client, daemon.ClientOf(kTenant));
  for (const Session& session : crowd) RETURN_IF_ERROR(client.Fetch("DELETE", session.route));

  const auto count = static_cast<double>(crowd.size());
  findings.conditions.emplace_back("live_sessions", std::to_string(crowd.size()));
  findings.conditions.emplace_back("seconds_to_create", fmt::format("{:.2f}", seconds));
  findings.conditions.emplace_back(
      "kernel_mib_per_session",
      fmt::format("{:.2f}", (after.kernel - before.kernel) / count / kMiB));
  findings.verdicts.push_back({"process memory of an idle session", Verdict::Kind::kAtMost, 2,
                               (after.processes - before.processes) / count / kMiB, "MiB"});
  findings.verdicts.push_back(
      {fmt::format("missing or silent, of {} live sessions", wanted), Verdict::Kind::kAtMost, 0,
       static_cast<double>(wanted - answers.samples_ms.size()), "sessions"});
  findings.series.push_back(std::move(answers));
  return {};
}

}  // namespace

Result<Findings> MeasureSessions(const Workspace& workspace, size_t runs) {
  const size_t crowd = std::min(40 * runs, kLargestCrowd);
  ASSIGN_OR_RETURN(const TenantDaemon daemon, TenantDaemon::Start(workspace, {kTenant}, crowd));
  Findings findings;
  RETURN_IF_ERROR(MeasureCommands(daemon, 20 * runs, findings));
  RETURN_IF_ERROR(MeasureLives(workspace, daemon, runs, findings));
  RETURN_IF_ERROR(MeasureCrowd(daemon, crowd, findings));
  return findings;
}

}  // namespace bulkhead::check
