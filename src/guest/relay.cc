#include "guest/relay.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "wire/frames.h"
#include "wire/guest_protocol.h"

namespace bulkhead::guest {

pollfd Relay::Watch() const {
  const auto events =
      static_cast<short>((WantsToRead() ? POLLIN : 0) | (pending_.empty() ? 0 : POLLOUT));
  return {.fd = events == 0 ? -1 : socket_.get(), .events = events};
}

void Relay::OnReady() {
  if (!pending_.empty()) pending_.erase(0, Write(pending_));
  if (socket_ && WantsToRead()) Read();
  Settle();
}

void Relay::Handle(const wire::StreamData& data) {
  pending_.append(data.bytes, pending_.empty() ? Write(data.bytes) : 0);
}

void Relay::Handle(const wire::StreamEnd& /*end*/) {
  got_end_ = true;
  Settle();
}

void Relay::Handle(const wire::StreamReset& /*reset*/) {
  if (!got_end_) return Abort();
  sent_end_ = true;
  Settle();
}

void Relay::Read() {
  std::array<char, wire::kMaxChunkBytes> buffer;
  const ssize_t got =
      read(socket_.get(), buffer.data(), std::min<uint64_t>(credit_, buffer.size()));
  if (got > 0) {
    credit_ -= static_cast<uint64_t>(got);
    Send(wire::StreamData{id_, {buffer.data(), static_cast<size_t>(got)}});
  } else if (got == 0) {
    sent_end_ = true;
    Send(wire::StreamEnd{id_});
  } else if (errno != EAGAIN) {
    Send(wire::StreamReset{id_});
    Abort();
  }
}

size_t Relay::Write(std::string_view bytes) {
  const ssize_t written = write(socket_.get(), bytes.data(), bytes.size());
  if (written < 0 && errno != EAGAIN) {
    Send(wire::StreamReset{id_});
    Abort();
  }
  if (written < 0) return 0;
  const auto count = static_cast<size_t>(written);
  if (const uint32_t credit = window_.Release(count, share_)) Send(wire::StreamCredit{id_, credit});
  return count;
}

void Relay::Settle() {
  if (!socket_ || !got_end_ || !pending_.empty()) return;
  shutdown(socket_.get(), SHUT_WR);
  if (sent_end_) socket_.Reset();
}

// With a reset, so that a download that was cut cannot pass for a whole one.
void Relay::Abort() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  socket_.Reset();
}

void Relay::Send(wire::NetworkMessage message) {
  wire::AppendFrame(outbox_, wire::GuestMessage(std::move(message)));
}

}  // namespace bulkhead::guest
