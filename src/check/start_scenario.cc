// How long it takes to run /bin/true. A new contender needs a row in kContenders, and in kTargets
// if it is to be judged.

#include <algorithm>
#include <random>

#include "base/rollback.h"
#include "check/interrupts.h"
#include "check/peers.h"
#include "check/private_daemon.h"
#include "check/scenarios.h"
#include "cli/fields.h"

namespace bulkhead::check {
namespace {

using namespace std::chrono_literals;

// Back to back, the kernel hides costs that a lone start pays, such as an RCU grace period.
constexpr auto kSpacing = 100ms;
constexpr size_t kWarmUpRounds = 3;

// Either a peer, or a runtime class with a daemon of its own.
struct Contender {
  std::string_view name;
  Result<PeerCalls> (*set_up_peer)(const Workspace&) = nullptr;
  std::string_view runtime;
  std::string_view config;
  bool pooled = false;  // What the record of every timed job must say.
};

constexpr Contender kContenders[] = {
    {.name = "pooled", .runtime = "container", .pooled = true},
    {.name = "unpooled", .runtime = "container", .config = "runtime.container.pool = 0"},
    {.name = "bubblewrap", .set_up_peer = SetUpBubblewrap},
    {.name = "runc", .set_up_peer = SetUpRunc},
};

constexpr SpeedTarget kTargets[] = {
    {"pooled", "bubblewrap", 1},
    {"pooled", "runc", 10},
    {"unpooled", "runc", 4},
};

struct Entrant {
  const Contender* contender = nullptr;
  std::unique_ptr<PrivateDaemon> daemon;
  Call run;
  std::optional<Call> clean_up;
  Series series;
};

Result<> SetUp(Entrant& entrant, const Workspace& workspace) {
  const Contender& contender = *entrant.contender;
  if (contender.set_up_peer) {
    ASSIGN_OR_RETURN(PeerCalls calls, contender.set_up_peer(workspace));
    entrant.run = std::move(calls.run);
    entrant.clean_up = std::move(calls.clean_up);
  } else {
    ASSIGN_OR_RETURN(entrant.daemon, PrivateDaemon::Start(workspace, contender.config));
    entrant.run = entrant.daemon->Cli(
        {"run", "--runtime", std::string(contender.runtime), "--", "/bin/true"});
  }
  RETURN_IF_ERROR(Time(entrant.run));
  return entrant.daemon ? entrant.daemon->AwaitFullPools() : Result<>();
}

// Each call leaves work for the kernel or a daemon to finish during the next. A new order for
// every round shares that out, where a fixed one would always charge the same neighbour.
Result<> Race(std::vector<Entrant*> entrants, size_t runs) {
  std::mt19937 random(std::random_device{}());
  Clock::time_point start = Clock::now();
  for (size_t round = 0; round < kWarmUpRounds + runs; ++round) {
    std::ranges::shuffle(entrants, random);
    for (Entrant* entrant : entrants) {
      while (start <= Clock::now()) start += kSpacing;
      RETURN_IF_ERROR(SleepUntil(start));
      const Result<double> elapsed = Time(entrant->run);
      if (!elapsed) return Within(entrant->series.name, elapsed.error());
      if (round >= kWarmUpRounds) entrant->series.samples_ms.push_back(*elapsed);
    }
  }
  return {};
}

Result<> ReadRecords(Entrant& entrant, size_t runs) {
  const Contender& contender = *entrant.contender;
  ASSIGN_OR_RETURN(const auto results, entrant.daemon->LatestResults(runs));
  for (const json::value& result : results) {
    if (cli::Text(result, "outcome") != "succeeded") {
      return Fail(Code::kInternal, "a job of '{}' is not on record as succeeded", contender.name);
    }
    if (cli::Flag(cli::Field(result, "record"), "pooled") != contender.pooled) {
      return Fail(
          Code::kUnavailable, "a job of '{}' {}", contender.name,
          contender.pooled ? "found the pool empty; is the machine busy?" : "came from a pool");
    }
    entrant.series.AddPhasesOf(result);
  }
  return {};
}

}  // namespace

Result<Findings> MeasureStart(const Workspace& workspace, size_t runs) {
  std::vector<Entrant> entrants;
  for (const Contender& contender : kContenders) {
    entrants.push_back({.contender = &contender, .series = {std::string(contender.name)}});
  }
  const Rollback clean_up([&] {
    for (const Entrant& entrant : entrants) {
      if (entrant.clean_up) RunToCleanUp(*entrant.clean_up);
    }
  });

  std::vector<Entrant*> ready;
  for (Entrant& entrant : entrants) {
    const Result<> set_up = SetUp(entrant, workspace);
    if (set_up) {
      ready.push_back(&entrant);
    } else if (entrant.contender->set_up_peer && !InterruptIsPending()) {
      entrant.series.not_measured = set_up.error().message;
    } else {
      return Within(entrant.series.name, set_up.error());
    }
  }
  RETURN_IF_ERROR(Race(ready, runs));

  Findings findings;
  for (Entrant& entrant : entrants) {
    if (entrant.daemon) RETURN_IF_ERROR(ReadRecords(entrant, runs));
    findings.series.push_back(std::move(entrant.series));
  }
  for (const SpeedTarget& target : kTargets) {
    findings.verdicts.push_back(Judge(target, findings.series));
  }
  return findings;
}

}  // namespace bulkhead::check
