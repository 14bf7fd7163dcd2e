// The daemon's side of one keeper's socket (wire/jail_protocol.h).
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "loop/async_fd.h"
#include "loop/semaphore.h"
#include "loop/signal.h"
#include "wire/jail_protocol.h"
#include "wire/packets.h"

namespace bulkhead {

// Its reader keeps it alive, so its owner must Close it.
class KeeperLink : public std::enable_shared_from_this<KeeperLink> {
 public:
  // `changed` is notified after each reply.
  explicit KeeperLink(std::shared_ptr<Signal> changed) : changed_(std::move(changed)) {}

  Result<> Open(const Executor& loop, Fd socket);
  // Which of the jail's cells the keeper has, as "INSTANCE/CELL". JailClient sets it.
  std::string& place() { return place_; }
  // Has the keeper remove all that it made.
  void Close();

  // These fail early once the keeper has failed or has been asked to stop.
  // Gives the confined process's stream.
  Task<Result<Fd>> AwaitStart(Clock::time_point deadline);
  Task<Result<>> Attach(wire::Attach job, Clock::time_point deadline);
  Task<Result<>> Measure(Clock::time_point deadline);
  Task<Result<>> Save(Clock::time_point deadline);
  void Rest();
  // For Freeze and Gauge. These and Measure take turns.
  Task<Result<wire::Packet<wire::Gauges>>> Inspect(wire::KeeperRequest request,
                                                   Clock::time_point deadline);

  // Safe to repeat.
  void Stop();
  // The host has seen every process gone: the keeper said so or, if it died, the pidfd did.
  bool stopped() const { return stopped_; }

  // The latest reading.
  const wire::Meter& meter() const { return meter_; }
  const std::optional<Error>& failure() const { return failure_; }
  // Once stopped. Untrusted.
  const std::string& complaint() const { return complaint_; }
  // The descriptors that came with Stopped.
  std::vector<Fd> TakeRemains() { return std::move(remains_); }

 private:
  static Task<> Read(std::shared_ptr<KeeperLink> self);
  Task<> StopWithoutKeeper();
  void Handle(wire::Packet<wire::KeeperReply> reply);
  void Send(const wire::KeeperRequest& request);
  Task<Result<>> Await(const bool& answered, Clock::time_point deadline, const char* what);

  std::shared_ptr<Signal> changed_;
  AsyncFd socket_;
  Fd stream_;
  Fd pidfd_;
  AsyncFd watched_pidfd_;
  std::vector<Fd> remains_;
  wire::Meter meter_;
  std::string place_;
  std::string complaint_;
  std::optional<Error> failure_;
  Semaphore inspecting_{1};
  wire::Packet<wire::Inspected> inspection_;
  bool inspected_ = false;
  bool started_ = false;
  bool attached_ = false;
  bool measured_ = false;
  bool stopping_ = false;
  bool stopped_ = false;
};

}  // namespace bulkhead
