#include "check/bench_command.h"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>

#include "base/escape.h"
#include "base/self.h"
#include "base/spelling.h"
#include "check/interrupts.h"
#include "check/report.h"
#include "check/scenarios.h"
#include "cli/console.h"
#include "model/job_result.h"
#include "model/units.h"

namespace bulkhead::check {
namespace {

constexpr size_t kDefaultRuns = 50;
constexpr size_t kMostRuns = 10'000;

struct Scenario {
  std::string_view name;
  std::string_view title;
  Result<Findings> (*measure)(const Workspace&, size_t runs);
};

constexpr Scenario kScenarios[] = {
    {"start", "running /bin/true, whole calls 100 ms apart", MeasureStart},
    {"gvisor", "running /bin/true under gVisor, whole calls", MeasureGvisor},
    {"microvm", "running /bin/true in a microVM, whole calls", MeasureMicrovm},
    {"cache", "running examples/reconcile, whole calls", MeasureCache},
    {"queue", "waiting in the queue behind another tenant's builds", MeasureQueue},
    {"shares", "two tenants of equal weight saturate the host", MeasureShares},
    {"decisions", "scheduling a long queue, and a tenth of it", MeasureDecisions},
    {"throughput", "running /bin/true over HTTP, as often as possible", MeasureThroughput},
    {"crashes", "killing the daemon under load", MeasureCrashes},
    {"sessions", "commands in a session, short sessions, and many at once", MeasureSessions},
    {"egress", "downloading through the gateway, from loopback", MeasureEgress},
    {"logs", "a job writes 2 GiB of logs", MeasureLogs},
    {"artifacts", "a job writes 1 GiB of artifacts", MeasureArtifacts},
    {"images", "importing a large image, and running /bin/true in it", MeasureImages},
};

Result<size_t> ParseRuns(const cli::Arguments& arguments) {
  const std::optional<std::string> text = arguments.Last("runs");
  if (!text) return kDefaultRuns;
  const Result<uint64_t> runs = ParseCount(*text);
  if (!runs || *runs < 1 || *runs > kMostRuns) {
    return Fail(Code::kInvalid, "--runs takes a whole number from 1 to {}, not {}", kMostRuns,
                Quoted(*text));
  }
  return *runs;
}

Result<std::vector<Scenario>> ChooseScenarios(const cli::Arguments& arguments) {
  const std::vector<std::string> asked = arguments.All("only");
  std::vector<std::string_view> known;
  std::vector<Scenario> chosen;
  for (const Scenario& scenario : kScenarios) {
    known.push_back(scenario.name);
    if (asked.empty() || std::ranges::count(asked, scenario.name) > 0) chosen.push_back(scenario);
  }
  for (const std::string& name : asked) {
    if (std::ranges::count(known, name) > 0) continue;
    return Fail(Code::kInvalid, "--only has no scenario {}; the nearest is '{}'", Quoted(name),
                NearestWord(name, known));
  }
  return chosen;
}

// runc mounts a copy of itself in its caller's namespace, and leaves it there if it is killed.
Result<> KeepMountsPrivate() {
  RETURN_IF_ERROR(Checked(unshare(CLONE_NEWNS), "cannot create a mount namespace"));
  return Checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
                 "cannot keep mounts private");
}

Result<Findings> Measure(const Scenario& scenario, size_t runs) {
  ASSIGN_OR_RETURN(const Workspace workspace, Workspace::Create());
  return scenario.measure(workspace, runs);
}

Result<int> Bench(const cli::Arguments& arguments) {
  ASSIGN_OR_RETURN(const size_t runs, ParseRuns(arguments));
  ASSIGN_OR_RETURN(const std::vector<Scenario> scenarios, ChooseScenarios(arguments));
  if (geteuid() != 0) return Fail(Code::kForbidden, "bench starts sandboxes, so run it as root");
  RETURN_IF_ERROR(KeepMountsPrivate());
  HoldInterrupts();

  int status = 0;
  json::object reports;
  for (const Scenario& scenario : scenarios) {
    if (!arguments.Has("json")) {
      RETURN_IF_ERROR(cli::Print(fmt::format("{}: {}\n", scenario.name, scenario.title)));
    }
    const Result<Findings> findings = Measure(scenario, runs);
    if (InterruptIsPending()) return kExitInterrupted;
    if (findings) {
      reports[scenario.name] = ToJson(*findings);
    } else {
      cli::Say(fmt::format("cannot measure {}: {}", scenario.name, findings.error().message));
      reports[scenario.name].emplace_object()["error"] = findings.error().message;
      status = kExitRefused;
    }
    if (findings && !arguments.Has("json")) RETURN_IF_ERROR(cli::Print(ToText(*findings)));
  }
  if (arguments.Has("json")) {
    json::object report;
    report["version"] = Version();
    report["scenarios"] = std::move(reports);
    RETURN_IF_ERROR(cli::PrintJson(report));
  }
  return status;
}

constexpr cli::Option kBenchOptions[] = {
    {"runs", "N", "Timed calls of each contender (default: 50; fewer of slow ones)"},
    {"only", "NAME", "A scenario, such as start, cache, queue or throughput (default: all)",
     cli::Use::kRepeated},
    cli::kJsonOption};

}  // namespace

constexpr cli::Command kBenchCommand{.name = "bench",
                                     .usage = "[options]",
                                     .summary = "Measure speed and memory on this machine",
                                     .example = "--only start --runs 100",
                                     .options = kBenchOptions,
                                     .run = Bench};

}  // namespace bulkhead::check
