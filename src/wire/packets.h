// Messages with descriptors on a SOCK_SEQPACKET socket, between programs on the host.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "wire/codec.h"

namespace bulkhead::wire {

template <typename Message>
struct Packet {
  Message message;
  std::vector<Fd> fds;
};

Result<> SendBytes(int socket, std::string_view bytes, const std::vector<int>& fds);
// Nothing once the peer has closed. On an empty non-blocking socket, system_error is EAGAIN.
Result<std::optional<Packet<std::string>>> ReceiveBytes(int socket);

// The descriptors are lent: the receiver gets copies.
template <typename Message>
Result<> Send(int socket, const Message& message, const std::vector<int>& fds = {}) {
  return SendBytes(socket, Encode(message), fds);
}

template <typename Message>
Result<std::optional<Packet<Message>>> Receive(int socket) {
  ASSIGN_OR_RETURN(std::optional<Packet<std::string>> packet, ReceiveBytes(socket));
  if (!packet) return std::nullopt;
  ASSIGN_OR_RETURN(Message message, Decode<Message>(packet->message));
  return Packet<Message>{std::move(message), std::move(packet->fds)};
}

}  // namespace bulkhead::wire
