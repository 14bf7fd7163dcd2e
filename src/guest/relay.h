#pragma once

#include <poll.h>

#include <string>

#include "base/fd.h"
#include "wire/stream_window.h"

namespace bulkhead::guest {

// Joins one non-blocking TCP socket to a stream. Frames for the daemon are appended to `outbox`.
class Relay {
 public:
  Relay(uint64_t id, Fd socket, const wire::StreamWindow::Share& share, std::string& outbox)
      : id_(id), socket_(std::move(socket)), share_(share), outbox_(outbox) {}

  bool Spent() const { return !socket_; }
  pollfd Watch() const;
  void OnReady();

  void Handle(const wire::StreamData& data);
  void Handle(const wire::StreamCredit& credit) { credit_ += credit.bytes; }
  void Handle(const wire::StreamEnd& end);
  void Handle(const wire::StreamReset& reset);

 private:
  bool WantsToRead() const { return !sent_end_ && credit_ > 0; }
  void Read();
  size_t Write(std::string_view bytes);
  void Settle();
  void Abort();
  void Send(wire::NetworkMessage message);

  uint64_t id_;
  Fd socket_;
  const wire::StreamWindow::Share& share_;
  std::string& outbox_;
  wire::StreamWindow window_;
  uint64_t credit_ = wire::kStreamWindowBytes;
  std::string pending_;
  bool sent_end_ = false;
  bool got_end_ = false;
};

}  // namespace bulkhead::guest
