#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <vector>

#include "guest/spawn.h"
#include "wire/guest_protocol.h"

namespace bulkhead::guest {

// Relays one command's standard descriptors. Frames for the daemon are appended to `outbox`.
class Process {
 public:
  // For descriptors 0 to 2, and the report of its start.
  static constexpr uint8_t kWatched = 4;

  Process(const wire::Exec& exec, Child child, std::string& outbox);

  pid_t pid() const { return exited_ ? 0 : child_.pid; }
  // True when its end is reported and nothing can write to its outputs any more.
  bool Spent() const;
  bool tracked() const { return tracked_; }
  bool is_errand() const { return is_errand_; }

  // Appends kWatched entries. Those with nothing to wait for are disabled.
  void Watch(std::vector<pollfd>& watched) const;
  void Relay(uint8_t fd);

  void OnInput(std::string_view bytes);
  void OnInputClosed();
  void OnCredit(uint8_t fd, uint32_t bytes);
  void OnExit(int wait_status);
  void Resize(wire::WindowSize size) const;
  void Abandon();

 private:
  struct Output {
    uint64_t credit = 0;
    // What was in the pipe when the command ended. Its descendants may keep the pipe open for
    // ever, so the report waits for these bytes and not for the end of the file.
    size_t owed = 0;
  };

  void RelayInput();
  void RelayOutput(uint8_t fd);
  void ReportIfDrained();
  void ReportStart();
  void DrainTerminal();

  uint32_t id_;
  bool tracked_;
  bool is_errand_;
  bool has_terminal_;
  bool abandoned_ = false;
  Child child_;
  std::string& outbox_;
  std::string input_;
  bool input_closed_ = false;
  std::array<Output, 3> outputs_;
  std::optional<wire::Exited> exited_;
  bool reported_ = false;
};

}  // namespace bulkhead::guest
