// A session's time in one sandbox: its commands and the connections into it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "gate/logs/rate_limit.h"
#include "gate/streams/pipe.h"
#include "runtime/sandbox.h"
#include "service/command.h"
#include "service/job.h"
#include "service/resident.h"

namespace bulkhead {

// Sessions::Enter gives one. Once the session has paused or ended, what would start something fails
// with kConflict.
class LiveSession : public Resident, public std::enable_shared_from_this<LiveSession> {
 public:
  static constexpr size_t kMaxRunning = 256;  // Commands and errands.
  static constexpr size_t kMaxEndedKept = 32;
  static constexpr size_t kMaxConnections = 128;

  // Commands are numbered from `first_id`. The job is notified when it opens and when it closes.
  LiveSession(Site site, const std::shared_ptr<Job>& job, uint32_t first_id);

  // Returns before the program has loaded. It goes on whatever becomes of the caller.
  // kForbidden for root without allow_root, and kInvalid for an unknown user.
  Task<Result<std::shared_ptr<Command>>> Start(CommandSpec spec);
  // Those that run and the latest that have ended, oldest first.
  std::vector<std::shared_ptr<Command>> commands() const;
  Result<std::shared_ptr<Command>> Find(uint32_t id) const;

  // To a port on the sandbox's loopback. If nothing listens there, the first read fails.
  Result<std::shared_ptr<Pipe>> Connect(uint16_t port);

  // Who `user` is by the sandbox's present files. Empty is the session's own.
  Task<Result<Account>> Identify(std::string user);
  // A path as CommandSpec::workdir takes it, made absolute.
  std::string Locate(const Account& account, const std::string& path) const;
  // For SessionFiles.
  Result<std::shared_ptr<Command>> StartErrand(const Account& account, wire::Errand errand);
  Result<Tenants::Claim> ClaimBuffer(uint64_t bytes) const {
    return site_.tenants.ClaimBuffer(tenant_, bytes);
  }

  // The rest is for Sessions.
  Task<Verdict> Occupy(std::shared_ptr<Sandbox> sandbox, JobNetwork& network) override;
  bool open() const { return sandbox_ != nullptr; }
  bool paused() const { return paused_since_.has_value(); }
  // Both are null unless it is open.
  const std::shared_ptr<Sandbox>& sandbox() const { return sandbox_; }
  JobNetwork* network() const { return network_; }
  uint32_t next_id() const { return next_id_; }
  bool may_be_root() const { return may_be_root_; }
  bool vacating() const { return vacating_; }
  bool ran_out_of_memory() const { return ran_out_of_memory_; }
  // Stops and restarts the commands' clocks.
  void SetPaused(bool paused);
  // Has Occupy return.
  void Vacate();

 private:
  Result<> CheckRoom() const;
  Result<> CheckAccount(const Account& account) const;
  std::shared_ptr<Command> Launch(wire::Exec exec, const Account& account, CommandSpec spec);
  void Take(const wire::Data& data);
  void Repay(wire::Channel channel, uint32_t bytes);
  void GrantIfDue();
  // Gives when it next has something to do.
  Clock::time_point Review();
  static Task<> Judge(std::shared_ptr<LiveSession> self, std::shared_ptr<Command> command,
                      wire::Exited exited);
  void Retire(std::shared_ptr<Command> command, CommandEnd end);
  uint32_t WindowOf(const Command& command) const;

  Site site_;
  std::weak_ptr<Job> job_;
  TenantId tenant_;
  Limits limits_;
  Account account_;
  std::string workdir_;
  std::string image_;
  Variables own_variables_;  // The job's and the network's, which are the same for every user.
  std::shared_ptr<Sandbox> sandbox_;
  JobNetwork* network_ = nullptr;
  uint32_t next_id_;
  std::map<uint32_t, std::shared_ptr<Command>> running_;
  std::deque<std::shared_ptr<Command>> ended_;
  LogRateLimit rate_;
  std::map<wire::Channel, uint32_t> owed_;
  Clock::time_point due_;
  std::optional<Clock::time_point> paused_since_;
  bool vacating_ = false;
  bool may_be_root_ = false;
  bool ran_out_of_memory_ = false;
};

}  // namespace bulkhead
