// What bulkhead-sudo asks of the agent, in packets (wire/packets.h) on an abstract socket.
//
// Each packet is a Kill. The first has no signal, and comes with the command's descriptors 0 to 2
// and a memfd that holds an encoded Exec. The answer is an Exited. If the socket closes before
// that, the command is killed.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "wire/guest_protocol.h"

namespace bulkhead::wire {

constexpr size_t kSudoDescriptors = 4;
constexpr off_t kMaxSudoRequestBytes = 1 << 20;

struct SudoAddress {
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
  socklen_t size() const { return sizeof address; }

  sockaddr_un address{AF_UNIX, "\0bulkhead-sudo"};
};

}  // namespace bulkhead::wire
