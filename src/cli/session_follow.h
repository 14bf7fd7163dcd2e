// Staying with a session's command: its output, its input, signals and the terminal.
#pragma once

#include <string>

#include "cli/client.h"

namespace bulkhead::cli {

struct Following {
  std::string session;
  bool passes_input = false;
  bool on_terminal = false;  // The command's output goes to the terminal as it is.
  bool as_json = false;      // The output is printed at the end, within the result.
};

// Makes a request that is answered with a command's attach stream, and gives the status to exit
// with. It takes over the process's signals, and may exit by itself. Call it once.
Result<int> FollowCommand(Client& client, Following how, std::string_view method,
                          std::string_view route, std::string_view body = "");

// The status for a finished command. Says what its output does not.
Result<int> ConcludeCommand(const json::value& command);

// "/v1/sessions/ID" and then `rest`.
std::string SessionRoute(std::string_view id, std::string_view rest = "");
std::string SnapshotRoute(std::string_view id);
std::string CommandRoute(std::string_view session, std::string_view command, std::string_view rest);

}  // namespace bulkhead::cli
