// Where the CLI and the daemon meet.
#pragma once

#include <sys/un.h>

#include <string>
#include <string_view>

#include "base/dir.h"

namespace bulkhead {

constexpr const char* kSocketName = "bulkhead.sock";
// The daemon holds an exclusive flock on this file for as long as it lives.
constexpr const char* kDaemonLockName = "daemon.lock";
// Where a daemon that the CLI started writes its diagnostics.
constexpr const char* kDaemonLogName = "daemon.log";

// Sent both ways on the state folder's socket.
constexpr std::string_view kVersionHeader = "Bulkhead-Version";

// $BULKHEAD_STATE, or /var/lib/bulkhead for root and the XDG state folder for others. Absolute.
Result<std::string> StateFolderPath();

// The address of a socket in `folder`, however long the folder's path. Valid while it is open.
sockaddr_un SocketAddress(const Dir& folder, std::string_view name);

}  // namespace bulkhead
