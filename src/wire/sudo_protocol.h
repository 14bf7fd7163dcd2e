// What bulkhead-sudo asks of the agent, in packets (wire/packets.h) on an abstract socket.
#pragma once

#include <string_view>

#include "wire/guest_protocol.h"

namespace bulkhead::wire {

constexpr std::string_view kSudoSocket{"\0bulkhead-sudo", 14};

// The first packet is empty, and has the command's descriptors 0 to 2 and a memfd that holds an
// encoded Exec. Each later one is a Kill. The answer is an Exited. If the socket closes before
// that, the command is killed.
constexpr size_t kSudoDescriptors = 4;

}  // namespace bulkhead::wire
