// Whether the daemon streams what a job writes, or holds it.

#include "check/private_daemon.h"
#include "check/scenarios.h"
#include "cli/fields.h"
#include "model/units.h"

namespace bulkhead::check {
namespace {

constexpr uint64_t kLogBytes = 2 * kGiB;
constexpr uint64_t kArtifactBytes = kGiB;
constexpr double kTargetMiB = 64;

// Lines of text rather than zeros, which could be stored as holes.
std::string ScriptWriting(uint64_t bytes) {
  return fmt::format("yes {} | head -c {}", std::string(79, 'x'), bytes);
}

Result<> RequireSize(std::string_view what, uint64_t found, uint64_t expected) {
  if (found == expected) return {};
  return Fail(Code::kInternal, "{} came to {} bytes instead of {}", what, found, expected);
}

Result<Findings> JudgePeak(PrivateDaemon& daemon) {
  ASSIGN_OR_RETURN(const uint64_t peak, daemon.PeakResidentBytes());
  return Findings{.verdicts = {{"the daemon's peak resident memory", Verdict::Kind::kUnderMiB,
                                kTargetMiB, static_cast<double>(peak) / kMiB}}};
}

}  // namespace

Result<Findings> MeasureLogs(const Workspace& workspace, size_t /*runs*/) {
  ASSIGN_OR_RETURN(const auto daemon, PrivateDaemon::Start(workspace));
  // The default limits would slow the writer and drop most of the log, which is the easier case.
  RETURN_IF_ERROR(Time(daemon->Cli({"run", "--max-log", "3g", "--max-log-rate", "1g", "--", "sh",
                                    "-c", ScriptWriting(kLogBytes)})));
  ASSIGN_OR_RETURN(const auto results, daemon->LatestResults(1));
  const json::value& logs = cli::Field(results[0], "logs");
  RETURN_IF_ERROR(RequireSize(
      "the log", cli::Count(logs, "stdout_bytes") - cli::Count(logs, "dropped_bytes"), kLogBytes));
  return JudgePeak(*daemon);
}

Result<Findings> MeasureArtifacts(const Workspace& workspace, size_t /*runs*/) {
  ASSIGN_OR_RETURN(const auto daemon, PrivateDaemon::Start(workspace));
  RETURN_IF_ERROR(
      Time(daemon->Cli({"run", "--max-output", "2g", "--output", workspace.PathOf("out"), "--",
                        "sh", "-c", ScriptWriting(kArtifactBytes) + " >/output/large"})));
  ASSIGN_OR_RETURN(const struct stat file, workspace.dir().StatEntry("out/large"));
  RETURN_IF_ERROR(RequireSize("the artifact", static_cast<uint64_t>(file.st_size), kArtifactBytes));
  return JudgePeak(*daemon);
}

}  // namespace bulkhead::check
