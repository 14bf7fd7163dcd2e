// One command of a session, and the clients that read its output.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "loop/semaphore.h"
#include "model/job_result.h"
#include "model/session_spec.h"
#include "runtime/guest_link.h"

namespace bulkhead {

struct OutputChunk {
  uint8_t stream = 1;  // 1 or 2.
  std::string bytes;
};

struct CommandEnd {
  // kSucceeded, kFailed, kTimedOut, kOutOfMemory, kLost (the sandbox went) or kError.
  Outcome outcome = Outcome::kLost;
  Termination ended;
  std::optional<Error> error;
  double elapsed_ms = 0;
  bool started = true;  // False if it never reached its program.
};

class Command {
 public:
  // So much of the latest output is kept for a reader that joins later.
  static constexpr size_t kReplayBytes = 64 * 1024;

  // `taken` is told of bytes that no reader waits for any more.
  using OnTaken = std::function<void(wire::Channel, uint32_t)>;
  Command(uint32_t id, CommandSpec spec, uint64_t max_log, std::shared_ptr<GuestLink> link,
          OnTaken taken);

  // Not used again in its session while the daemon runs.
  uint32_t id() const { return id_; }
  // Inside the sandbox. 0 until it has started.
  int32_t pid() const { return pid_; }
  // Without the words and variables that go past 32 KiB.
  const CommandSpec& spec() const { return spec_; }
  // Set once it has ended and all its output has arrived.
  const std::optional<CommandEnd>& end() const { return end_; }
  // Past max_log, only the start and the end of the output reach readers.
  const LogTotals& totals() const { return totals_; }
  // Notified when any of these changes.
  Signal& changed() { return changed_; }

  // Waits until its program runs. Fails with the reason if it never does.
  Task<Result<>> AwaitStart();
  // Waits for room. Calls take turns. kConflict if its input is closed or it has ended.
  Task<Result<>> SendInput(std::string_view bytes, const bool* gone = nullptr);
  // Sets a sender's `gone`, which ends its wait.
  void GiveUpInput(bool& gone);
  Result<> CloseInput();
  // SIGKILL reaches all its descendants, and any other signal its process group. These two are
  // kNotFound once it has ended.
  Result<> SendSignal(int number);
  Result<> Resize(TerminalSize size);

 private:
  friend class LiveSession;
  friend class OutputReader;

  void Take(const wire::Data& data);
  void Finish(CommandEnd end);
  void TrimTail();
  void Trim();
  Result<> CheckReachable() const;

  uint32_t id_;
  CommandSpec spec_;
  uint64_t max_log_;
  std::shared_ptr<GuestLink> link_;
  OnTaken taken_;
  int32_t pid_ = 0;
  std::optional<CommandEnd> end_;
  LogTotals totals_;
  Signal changed_;
  bool typing_ = false;
  Signal typed_;
  bool input_open_;

  // Both outputs in the order of their arrival. Its size does not depend on how they take turns.
  struct Mixed {
    void Append(uint8_t stream, std::string_view more);
    void DropFirst(size_t count);

    std::string bytes;
    std::string streams;  // That of each byte.
  };

  uint64_t kept_to() const { return kept_from_ + kept_.bytes.size(); }

  // Readers see one run of bytes, of which these begin at the offset `kept_from_`.
  Mixed kept_;
  uint64_t kept_from_ = 0;
  std::list<uint64_t> cursors_;
  std::array<uint32_t, 3> untaken_{};
  Mixed tail_;  // Past max_log.

  // Kept by LiveSession.
  Clock::time_point started_at_ = Clock::now();
  Clock::time_point deadline_ = kNoDeadline;
  uint64_t earlier_oom_kills_ = 0;
  bool timed_out_ = false;
  bool killed_ = false;  // By a client.
  bool judged_ = false;
  bool is_errand_ = false;
  std::string workdir_;
};

// Misses nothing: the command waits for its slowest reader, and for none if it has none. To read
// from the first byte, make it before the next co_await after LiveSession::Start.
class OutputReader {
 public:
  enum class From : bool { kNow, kEarliestKept };

  OutputReader(std::shared_ptr<Command> command, From from);
  OutputReader(const OutputReader&) = delete;
  OutputReader& operator=(const OutputReader&) = delete;
  ~OutputReader();

  // Nothing at the deadline, after Interrupt, or once it is done.
  Task<std::optional<OutputChunk>> Next(Clock::time_point deadline = kNoDeadline);
  // The command has ended, and Next has given everything.
  bool done() const;
  // For good, as when its client has gone.
  void Interrupt();
  bool interrupted() const { return interrupted_; }

 private:
  std::shared_ptr<Command> command_;
  std::list<uint64_t>::iterator cursor_;
  bool interrupted_ = false;
};

}  // namespace bulkhead
