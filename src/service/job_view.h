// A job as its clients see it, whether it is under way or was read back from the store.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "loop/signal.h"
#include "model/job_result.h"
#include "runtime/guest_link.h"
#include "service/job_log.h"

namespace bulkhead {

class OwnedFolder;
struct Rootfs;

// Leads a client's bytes to the command's standard input.
struct StdinRoute {
  bool offered = false;  // The job asked for it.
  bool taken = false;    // A client has begun to send.
  // Set once the command has started.
  std::shared_ptr<GuestLink> link;
  uint32_t process = 0;
  // Called when the job settles, to interrupt a client that is still sending.
  std::function<void()> on_settled;
};

struct JobView {
  // Of a stored job, only the id, tenant, state and generation.
  JobResult result;
  // The result as JSON, once the job has finished.
  std::string final_text;
  // The present generation's. Null for a stored job.
  std::shared_ptr<JobLog> log;
  StdinRoute stdin_route;
  // For an image build: gets the dependency layer once it is made, and what it lies over.
  std::function<void(std::shared_ptr<OwnedFolder>, std::shared_ptr<const Rootfs>)> on_prepared;
  // The daemon is shutting down, and leaves the job to the next.
  bool abandoned = false;
  // Notified when any of the above changes, the log's content included.
  Signal changed;

  // Nothing more will happen soon.
  bool settled() const {
    return result.state == JobState::kFinished || result.state == JobState::kQuarantined;
  }
  // Waits until it has settled, or `gone` is set and `changed` notified.
  Task<Result<>> AwaitSettled(const bool& gone);
};

}  // namespace bulkhead
