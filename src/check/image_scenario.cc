// What importing a large image costs, and whether its size slows a job's start.

#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "check/interrupts.h"
#include "check/large_image.h"
#include "check/race.h"
#include "check/scenarios.h"
#include "check/small_image.h"
#include "cli/fields.h"
#include "cli/text.h"
#include "model/units.h"

namespace bulkhead::check {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kImageBytes = kGiB;
// Fewer runs than this are only a trial, and get a small image.
constexpr size_t kImportRuns = 3;
constexpr uint64_t kTrialImageBytes = 32 * kMiB;
constexpr double kTargetMiB = 128;
constexpr auto kSampleInterval = 2ms;
constexpr std::string_view kNoPool = "runtime.container.pool = 0\n";

constexpr SpeedTarget kImportTarget{"import", "umoci", 1};
// The margin is for noise.
constexpr SpeedTarget kStartTargets[] = {{"large", "small", 0.8}};

// The peak resident memory of every process seen in some process trees.
class Peaks {
 public:
  void Sample(const std::string& pid) {
    const std::string status = ReadPath(fmt::format("/proc/{}/status", pid), kMiB).value_or("");
    for (const std::string_view line : Split(status, '\n')) {
      const std::string_view value = cli::Trimmed(line.substr(line.find(':') + 1));
      if (line.starts_with("VmHWM:")) {
        const uint64_t kibibytes = ParseCount(value.substr(0, value.find(' '))).value_or(0);
        peaks_[pid] = std::max(peaks_[pid], kibibytes * kKiB);
      }
    }
    const std::string command = ReadPath(fmt::format("/proc/{}/cmdline", pid), kMiB).value_or("");
    saw_helper_ = saw_helper_ || command.starts_with("bulkhead-helper");
    const std::string children =
        ReadPath(fmt::format("/proc/{0}/task/{0}/children", pid), kMiB).value_or("");
    for (const std::string_view child : Split(children, ' ')) Sample(std::string(child));
  }

  // Nothing if the process that does the work was missed.
  std::optional<double> TotalMiB() const {
    if (!saw_helper_) return std::nullopt;
    uint64_t total = 0;
    for (const auto& [pid, bytes] : peaks_) total += bytes;
    return static_cast<double>(total) / kMiB;
  }

 private:
  std::map<std::string, uint64_t> peaks_;
  bool saw_helper_ = false;
};

// So that no call pays for what the one before it wrote or removed.
Result<> Settle(const Workspace& workspace) {
  return Checked(syncfs(workspace.dir().get()), "cannot sync the workspace");
}

Result<> CheckAndRemove(const PrivateDaemon& daemon, uint64_t bytes) {
  ASSIGN_OR_RETURN(const std::string text,
                   OutputOf(daemon.Cli({"image", "remove", "--json", kLargeImageTag})));
  ASSIGN_OR_RETURN(const json::value answer, ParseJson(text));
  const auto removed = cli::List(answer, "images");
  if (removed.size() == 1 && cli::Count(removed.front(), "size") >= bytes) return {};
  return Fail(Code::kInternal, "the imported image has less than {}", FormatSize(bytes));
}

// Apart from the timed calls, which the sampling would slow.
Result<std::optional<double>> MeasureMemory(const Workspace& workspace, const std::string& layout,
                                            uint64_t bytes) {
  ASSIGN_OR_RETURN(const auto daemon, PrivateDaemon::Start(workspace, kNoPool));
  ASSIGN_OR_RETURN(const std::string text, OutputOf(daemon->Cli({"status", "--json"})));
  ASSIGN_OR_RETURN(const json::value status, ParseJson(text));
  ASSIGN_OR_RETURN(Child import,
                   Child::Start(daemon->Cli({"image", "import", layout, kLargeImageTag})));
  Peaks peaks;
  while (!import.HasEnded()) {
    peaks.Sample(std::to_string(import.pid()));
    peaks.Sample(cli::Text(status, "pid"));
    RETURN_IF_ERROR(SleepUntil(Clock::now() + kSampleInterval));
  }
  RETURN_IF_ERROR(import.Finish(Fd()));
  peaks.Sample(cli::Text(status, "pid"));
  RETURN_IF_ERROR(CheckAndRemove(*daemon, bytes));
  return peaks.TotalMiB();
}

// A new daemon each time, since one that has the image already does less.
Result<double> TimeImport(const Workspace& workspace, const std::string& layout, uint64_t bytes) {
  ASSIGN_OR_RETURN(const auto daemon, PrivateDaemon::Start(workspace, kNoPool));
  RETURN_IF_ERROR(Settle(workspace));
  ASSIGN_OR_RETURN(const double elapsed,
                   Time(daemon->Cli({"image", "import", layout, kLargeImageTag})));
  RETURN_IF_ERROR(CheckAndRemove(*daemon, bytes));
  return elapsed;
}

Result<double> TimeUmoci(const Workspace& workspace) {
  ASSIGN_OR_RETURN(const std::string umoci, FindProgram("umoci"));
  RETURN_IF_ERROR(Settle(workspace));
  const std::string image = fmt::format("{}:{}", workspace.PathOf("layout"), kLargeImageTag);
  ASSIGN_OR_RETURN(const double elapsed,
                   Time({{umoci, "unpack", "--image", image, workspace.PathOf("bundle")}}));
  RETURN_IF_ERROR(workspace.dir().StatEntry("bundle/rootfs/bin/true"));
  RETURN_IF_ERROR(workspace.dir().RemoveTree("bundle"));
  return elapsed;
}

Result<Findings> RaceStarts(const Workspace& workspace, const std::string& small,
                            const std::string& large, size_t runs) {
  Race race(workspace);
  ClassContender contender{.runtime = "container", .pooled = true, .awaits_pool = true};
  for (const auto& [name, folder] : {std::pair("small", small), std::pair("large", large)}) {
    contender.name = name;
    contender.image_folder = folder;
    RETURN_IF_ERROR(race.AddClass(contender));
  }
  return race.Run(runs, kStartTargets);
}

}  // namespace

Result<Findings> MeasureImages(const Workspace& workspace, size_t runs) {
  const uint64_t bytes = runs < kImportRuns ? kTrialImageBytes : kImageBytes;
  ASSIGN_OR_RETURN(const std::string small, WriteTrueImage(workspace));
  ASSIGN_OR_RETURN(const std::string large, WriteLargeImage(workspace, small, bytes));
  ASSIGN_OR_RETURN(const std::optional<double> memory, MeasureMemory(workspace, large, bytes));

  Series ours{"import"};
  Series peer{"umoci"};
  for (size_t run = 0; run < std::min(runs, kImportRuns); ++run) {
    ASSIGN_OR_RETURN(ours.samples_ms.emplace_back(), TimeImport(workspace, large, bytes));
    if (!peer.not_measured.empty()) continue;
    if (const Result<double> elapsed = TimeUmoci(workspace)) {
      peer.samples_ms.push_back(*elapsed);
    } else {
      peer = {.name = peer.name, .not_measured = elapsed.error().message};
    }
  }
  ASSIGN_OR_RETURN(Findings findings, RaceStarts(workspace, small, large, runs));
  findings.series.push_back(std::move(ours));
  findings.series.push_back(std::move(peer));
  findings.verdicts.push_back(Judge(kImportTarget, findings.series));
  findings.verdicts.push_back({"the import's peak resident memory, in all processes",
                               Verdict::Kind::kUnderMiB, kTargetMiB, memory});
  findings.conditions.emplace_back("image", FormatSize(bytes));
  return findings;
}

}  // namespace bulkhead::check
