// A job from its acceptance until its final result is stored.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "control/lifecycle.h"
#include "control/resources.h"
#include "gate/artifacts/importer.h"
#include "service/audit.h"
#include "service/images.h"
#include "service/inputs.h"
#include "service/job_view.h"
#include "service/tenants.h"

namespace bulkhead {

class Execution;
class Resident;

struct Job : JobView {
  // Not yet published. Its blobs go with it unless they are kept.
  struct Imported {
    ImportedOutput output;
    std::optional<OwnedFolder> blobs;
    Tenants::Claim storage;
    std::optional<PatchResult> patch;
  };

  Job(JobSpec asked, Lifecycle machine) : spec(std::move(asked)), lifecycle(machine) {}

  RuntimeClass runtime() const { return spec.runtime.value_or(RuntimeClass::kContainer); }

  void Note(AuditEvent event, std::string actor, std::string detail = "") {
    unsaved_audit.push_back(
        AuditEntry(event, result.tenant, std::move(actor), std::move(detail), result.id));
  }

  JobSpec spec;
  uint64_t overhead = 0;  // Memory for its runtime, in its limit and its reservation.
  Lifecycle lifecycle;
  std::shared_ptr<const Rootfs> rootfs;
  std::string image_digest;            // Known even if the image has gone.
  std::shared_ptr<const Input> input;  // May be null.
  // Why a stored job can no longer run, as when its image has gone.
  std::optional<Error> obstacle;

  bool attached = false;  // It is not to outlast its client.
  std::string idempotency_key;
  std::string request_hash;
  size_t request_bytes = 0;
  uint64_t earlier_log_bytes = 0;  // Of the generations before this one.
  // The run of the daemon in which the present generation has, or will have, its sandboxes.
  std::string run_name;
  Clock::time_point accepted_at = Clock::now();
  Clock::time_point queued_at = accepted_at;
  JobState counted_as = JobState::kQueued;  // By JobTable.

  std::shared_ptr<Execution> execution;  // Null while queued, and after a restart.
  std::optional<Imported> imported;

  std::shared_ptr<Resident> resident;  // Null unless it carries a session.
  bool may_sudo = false;
  // Kept by JobRunner while a session's processes are frozen.
  Resources held;
  bool parked = false;

  // Kept by JobJournal, which notifies `changed`.
  std::vector<AuditRecord> unsaved_audit;  // Goes with the next write.
  bool inserted = false;
  std::optional<Result<>> acceptance;  // Of the first write.
  size_t unsaved_writes = 0;
  Result<> saved;  // Of the latest write.
};

// How an execution, or a part of one, ended.
struct Verdict {
  Outcome outcome = Outcome::kSucceeded;
  std::optional<Error> error;
};

}  // namespace bulkhead
