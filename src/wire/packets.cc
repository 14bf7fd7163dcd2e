#include "wire/packets.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace bulkhead::wire {
namespace {

constexpr size_t kMaxFds = 8;
constexpr size_t kMaxPacketBytes = 16 * 1024;

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> bytes{};
};

}  // namespace

Result<> SendBytes(int socket, std::string_view bytes, const std::vector<int>& fds) {
  CHECK(fds.size() <= kMaxFds);
  iovec body{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr header{.msg_iov = &body, .msg_iovlen = 1};
  Control control;
  if (!fds.empty()) {
    const size_t length = fds.size() * sizeof(int);
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(length);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(length);
    std::memcpy(CMSG_DATA(rights), fds.data(), length);
  }
  return Checked(TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)),
                 "cannot send a message");
}

Result<std::optional<Packet<std::string>>> ReceiveBytes(int socket) {
  std::array<char, kMaxPacketBytes> buffer;
  iovec body{buffer.data(), buffer.size()};
  Control control;
  msghdr header{.msg_iov = &body,
                .msg_iovlen = 1,
                .msg_control = control.bytes.data(),
                .msg_controllen = control.bytes.size()};
  ssize_t length = 0;
  // A peer that closed with our packets unread gives ECONNRESET once, ahead of its last words.
  do {
    length = recvmsg(socket, &header, MSG_CMSG_CLOEXEC);
  } while (length < 0 && (errno == EINTR || errno == ECONNRESET));
  RETURN_IF_ERROR(Checked(length, "cannot receive a message"));

  Packet<std::string> packet{.message = {buffer.data(), static_cast<size_t>(length)}};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights && rights->cmsg_type == SCM_RIGHTS) {
    for (size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(rights) + offset, sizeof number);
      packet.fds.emplace_back(number);
    }
  }
  if (header.msg_flags & MSG_CTRUNC) return SystemFailure(EMFILE, "cannot receive descriptors");
  if (header.msg_flags & MSG_TRUNC) return Fail(Code::kTooLarge, "a message is too long");
  if (length == 0) return std::nullopt;
  return packet;
}

}  // namespace bulkhead::wire
