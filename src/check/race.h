// Timing several ways of running /bin/true against each other.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "check/figures.h"
#include "check/peers.h"
#include "check/private_daemon.h"

namespace bulkhead::check {

// A runtime class with a daemon of its own.
struct ClassContender {
  std::string name;
  std::string runtime;
  std::string config;
  std::string image_folder;  // Empty for the `host` image.
  bool pooled = false;       // What the record of every timed job must say.
  // No contender's call starts until this one's pool is full.
  bool awaits_pool = false;
  // For a contender that takes seconds. It also sits out the warm-up rounds.
  std::optional<size_t> most_runs;
};

// Adding a contender runs it once, untimed. The workspace must outlive the race.
class Race {
 public:
  explicit Race(const Workspace& workspace) : workspace_(workspace) {}
  Race(const Race&) = delete;
  Race& operator=(const Race&) = delete;
  ~Race();

  // Gives the `runtime_settings` of that job's record. A failure adds nothing.
  Result<json::value> AddClass(const ClassContender& contender);
  // A peer that fails is added as not measured.
  void AddPeer(std::string name, Result<PeerCalls> calls);
  void AddUnmeasured(std::string name, const Error& why);

  Result<Findings> Run(size_t runs, std::span<const SpeedTarget> targets);

 private:
  struct Entrant {
    Series series;
    PeerCalls calls;
    ClassContender contender;  // This and the daemon are empty for a peer.
    std::unique_ptr<PrivateDaemon> daemon;
  };

  Result<> AwaitPools();
  Result<> RunRounds(size_t runs);
  static Result<> ReadRecords(Entrant& entrant);

  const Workspace& workspace_;
  std::vector<Entrant> entrants_;
};

}  // namespace bulkhead::check
