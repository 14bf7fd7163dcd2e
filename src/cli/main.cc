#include <unistd.h>

#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace bulkhead::cli;
  constexpr const Command* kCommands[] = {
      &kRunCommand,
      &kJobsCommand,
      &kShowCommand,
      &kWaitCommand,
      &kLogsCommand,
      &kCancelCommand,
      &kArtifactsCommand,
      &kInspectCommand,
      &kImageImportCommand,
      &kImagePullCommand,
      &kImageBuildCommand,
      &kImageListCommand,
      &kImageShowCommand,
      &kImageRemoveCommand,
      &kImagePruneCommand,
      &kTenantListCommand,
      &kTenantSetCommand,
      &kTenantDeleteCommand,
      &kTokenCreateCommand,
      &kTokenListCommand,
      &kTokenRevokeCommand,
      &kReloadCommand,
      &kDrainCommand,
      &kGcCommand,
      &kQuarantineListCommand,
      &kQuarantineReleaseCommand,
      &kReleaseCommand,
      &kAuditCommand,
      &kStatusCommand,
      &kShutdownCommand,
      &kServeCommand,
      &kDoctorCommand,
      &kBenchCommand,
  };
  // No destructors: a thread may still be waiting for standard input.
  _exit(RunProgram("bulkhead", kCommands, argc, argv));
}
