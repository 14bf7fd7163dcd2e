// Stopping a call from another thread.
#pragma once

#include <sys/socket.h>

#include <mutex>

#include "base/fd.h"

namespace bulkhead::cli::mcp {

// A call only ever waits for the daemon, so cutting its connection is enough.
class Cancellation {
 public:
  void Cancel() {
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
    if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  }

  // Makes this the connection to cut. Fails if it is too late for that.
  Result<> Watch(const Fd& socket) {
    const std::scoped_lock lock(mutex_);
    if (cancelled_) return Fail(Code::kCancelled, "the call was cancelled");
    ASSIGN_OR_RETURN(socket_, socket.Duplicate());
    return {};
  }

  bool cancelled() const {
    const std::scoped_lock lock(mutex_);
    return cancelled_;
  }

 private:
  mutable std::mutex mutex_;
  bool cancelled_ = false;
  Fd socket_;
};

}  // namespace bulkhead::cli::mcp
