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
  Process(uint32_t id, Child child, uint32_t window, std::string& outbox);

  pid_t pid() const { return exited_ ? 0 : child_.pid; }
  // True when its end is reported and nothing can write to its outputs any more.
  bool Spent() const;

  // Appends three entries, for descriptors 0 to 2. Those with nothing to wait for are disabled.
  void Watch(std::vector<pollfd>& watched) const;
  void Relay(uint8_t fd);

  void OnInput(std::string_view bytes);
  void OnInputClosed();
  void OnCredit(uint8_t fd, uint32_t bytes);
  void OnExit(int wait_status);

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

  uint32_t id_;
  Child child_;
  std::string& outbox_;
  std::string input_;
  bool input_closed_ = false;
  std::array<Output, 3> outputs_;
  std::optional<wire::Exited> exited_;
  bool reported_ = false;
};

}  // namespace bulkhead::guest
