// What caching the dependency step saves.

#include <algorithm>

#include "check/example.h"
#include "check/private_daemon.h"
#include "check/scenarios.h"
#include "cli/fields.h"

namespace bulkhead::check {
namespace {

constexpr size_t kMostRuns = 3;
constexpr SpeedTarget kTarget{"cached", "first", 5};

// The call that examples/reconcile/run makes.
Call ExampleCall(const PrivateDaemon& daemon, const Workspace& workspace) {
  Call call = daemon.Cli({"run", "--input", workspace.PathOf("reconcile"), "--output",
                          workspace.PathOf("out"), "--prepare", "pip install .", "--step",
                          "python3 -m unittest", "--", "recon", "data/ledger.csv", "data/bank.csv",
                          "--report", "/output/report.csv"});
  call.expected_status = 3;  // The example's books do not balance.
  return call;
}

Result<> RunExample(PrivateDaemon& daemon, const Workspace& workspace, bool cached,
                    Series& series) {
  RETURN_IF_ERROR(workspace.dir().RemoveTree("out"));
  RETURN_IF_ERROR(daemon.AwaitFullPool());
  ASSIGN_OR_RETURN(const double elapsed, Time(ExampleCall(daemon, workspace)));
  RETURN_IF_ERROR(workspace.dir().StatEntry("out/report.csv"));
  ASSIGN_OR_RETURN(const auto results, daemon.LatestResults(1));
  if (cli::Flag(cli::Field(results[0], "prepare"), "cached") != cached) {
    return Fail(Code::kInternal, "the dependency step of the {} run {}", series.name,
                cached ? "ran again" : "came from a cache");
  }
  series.samples_ms.push_back(elapsed);
  series.AddPhasesOf(results[0]);
  return {};
}

// Only a new daemon has a true first run. Its own start is not timed: that would flatter the cache.
Result<> RunPair(const Workspace& workspace, Series& first, Series& cached) {
  ASSIGN_OR_RETURN(const auto daemon, PrivateDaemon::Start(workspace));
  RETURN_IF_ERROR(Time(daemon->Cli({"run", "--", "/bin/true"})));
  RETURN_IF_ERROR(RunExample(*daemon, workspace, false, first));
  return RunExample(*daemon, workspace, true, cached);
}

}  // namespace

Result<Findings> MeasureCache(const Workspace& workspace, size_t runs) {
  ASSIGN_OR_RETURN(const Dir example, workspace.dir().MakeDirs("reconcile", 0755));
  RETURN_IF_ERROR(WriteExample(example));

  Findings findings{.series = {{"first"}, {"cached"}}};
  // Reading Python and pip from disk is no part of what the cache saves.
  std::vector<Series> warm_up = findings.series;
  RETURN_IF_ERROR(RunPair(workspace, warm_up[0], warm_up[1]));
  for (size_t run = 0; run < std::min(runs, kMostRuns); ++run) {
    RETURN_IF_ERROR(RunPair(workspace, findings.series[0], findings.series[1]));
  }
  findings.verdicts.push_back(Judge(kTarget, findings.series));
  return findings;
}

}  // namespace bulkhead::check
