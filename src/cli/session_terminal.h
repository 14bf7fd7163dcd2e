// The caller's terminal, while a command in a session has it.
#pragma once

#include <string>
#include <string_view>

#include "model/json.h"

namespace bulkhead::cli {

// {"columns": N, "rows": N}. 80 by 24 if there is no terminal.
json::object LocalTerminalSize();

// Does nothing unless standard input is a terminal. Without `passes_keys`, Ctrl-C and Ctrl-\ still
// raise their signals.
Result<> EnterRawMode(bool passes_keys);
// Safe to repeat, and from any thread.
void LeaveRawMode();

// Finds Ctrl-P Ctrl-Q in what is typed, however that is split.
class DetachKeys {
 public:
  // What to pass on. A Ctrl-P waits for the key after it.
  std::string Filter(std::string_view typed);
  bool pressed() const { return pressed_; }

 private:
  bool holding_ = false;
  bool pressed_ = false;
};

}  // namespace bulkhead::cli
