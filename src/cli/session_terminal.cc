#include "cli/session_terminal.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>

namespace bulkhead::cli {
namespace {

// Written before `is_raw`, and never again.
termios cooked;
std::atomic<bool> is_raw = false;

}  // namespace

json::object LocalTerminalSize() {
  for (const int descriptor : {STDOUT_FILENO, STDIN_FILENO, STDERR_FILENO}) {
    winsize size{};
    if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0) {
      return {{"columns", size.ws_col}, {"rows", size.ws_row}};
    }
  }
  return {{"columns", 80}, {"rows", 24}};
}

Result<> EnterRawMode(bool passes_keys) {
  if (tcgetattr(STDIN_FILENO, &cooked) != 0) return {};
  termios raw = cooked;
  cfmakeraw(&raw);
  if (!passes_keys) {
    raw.c_lflag |= ISIG;
    raw.c_cc[VSUSP] = _POSIX_VDISABLE;  // A stop would leave the terminal raw.
  }
  is_raw = true;
  return Checked(tcsetattr(STDIN_FILENO, TCSANOW, &raw), "cannot put the terminal in raw mode");
}

void LeaveRawMode() {
  if (is_raw) tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
  is_raw = false;
}

std::string DetachKeys::Filter(std::string_view typed) {
  constexpr char kControlP = 0x10;
  constexpr char kControlQ = 0x11;
  std::string passed;
  for (const char key : typed) {
    pressed_ = holding_ && key == kControlQ;
    if (pressed_) break;
    if (holding_) passed += kControlP;
    holding_ = key == kControlP;
    if (!holding_) passed += key;
  }
  return passed;
}

}  // namespace bulkhead::cli
