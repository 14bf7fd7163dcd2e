// Reading an attach stream, and showing the logs in it.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "base/escape.h"
#include "cli/connection.h"
#include "model/json.h"
#include "model/log_frame.h"

namespace bulkhead::cli {

struct AttachHandlers {
  // Gets a frame's payload in pieces, as they arrive.
  std::function<Result<>(FrameKind, std::string_view)> on_log;
  // Gets each kJob and kGap frame.
  std::function<Result<>(FrameKind, const json::value&)> on_event;
};

// Reads the body that is open on `connection` up to the final result. Gives null if the body ends
// in good order without one.
Result<json::value> ReadAttachStream(Connection& connection, const AttachHandlers& handlers);

// Writes logs to standard output and error: unchanged, except on a terminal.
class LogPrinter {
 public:
  // With `only`, that stream goes to standard output and the others nowhere.
  explicit LogPrinter(std::optional<FrameKind> only = std::nullopt);

  // A stream that has failed once discards the rest.
  Result<> Write(FrameKind kind, std::string_view bytes);
  // Writes what the escapers were holding back.
  Result<> Flush();

 private:
  struct Stream {
    int descriptor = -1;
    std::optional<bool> is_terminal;
    TerminalEscaper escaper;
  };

  static Result<> Emit(Stream& stream, std::string_view bytes);

  std::array<Stream, 3> streams_;
};

}  // namespace bulkhead::cli
