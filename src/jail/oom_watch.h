#pragma once

#include <poll.h>

#include "jail/cgroup.h"

namespace bulkhead::jail {

// Wakes a poll when a cgroup may have had a process killed for memory. Only Cgroup::OomKills says
// whether it did: v1 signals before the kill, and for an ancestor's shortage too.
class OomWatch {
 public:
  static Result<OomWatch> Create(const Cgroup& group);

  pollfd Watched() const { return {.fd = fd_.get(), .events = unified_ ? kChanged : kReadable}; }
  void Acknowledge() const;

 private:
  static constexpr short kChanged = POLLPRI;
  static constexpr short kReadable = POLLIN;

  OomWatch(Fd fd, bool unified) : fd_(std::move(fd)), unified_(unified) {}

  Fd fd_;
  bool unified_;
};

}  // namespace bulkhead::jail
