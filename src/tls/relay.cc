#include "tls/relay.h"

#include <openssl/err.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <string_view>

namespace bulkhead::tls {
namespace {

enum class Step : uint8_t { kMoved, kBlocked, kEnded };

// One direction. It reads only when all that it holds has been written.
struct Lane {
  std::array<char, 64 * 1024> buffer;
  std::string_view held;
};

// What the blocked steps wait for.
struct Wants {
  short server = 0;
  short local = 0;
};

Step AfterTls(SSL* server, int returned, Wants& wants) {
  const int state = SSL_get_error(server, returned);
  ERR_clear_error();
  if (state == SSL_ERROR_NONE) return Step::kMoved;
  if (state != SSL_ERROR_WANT_READ && state != SSL_ERROR_WANT_WRITE) return Step::kEnded;
  wants.server |= state == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  return Step::kBlocked;
}

Step AfterLocal(ssize_t returned, short event, Wants& wants) {
  if (returned > 0) return Step::kMoved;
  if (returned == 0 || errno != EAGAIN) return Step::kEnded;
  wants.local = static_cast<short>(wants.local | event);
  return Step::kBlocked;
}

Step Download(SSL* server, const Fd& local, Lane& lane, Wants& wants) {
  if (lane.held.empty()) {
    size_t got = 0;
    const int returned = SSL_read_ex(server, lane.buffer.data(), lane.buffer.size(), &got);
    lane.held = {lane.buffer.data(), got};
    return AfterTls(server, returned, wants);
  }
  const ssize_t sent = write(local.get(), lane.held.data(), lane.held.size());
  if (sent > 0) lane.held.remove_prefix(static_cast<size_t>(sent));
  return AfterLocal(sent, POLLOUT, wants);
}

Step Upload(SSL* server, const Fd& local, Lane& lane, Wants& wants) {
  if (lane.held.empty()) {
    const ssize_t got = read(local.get(), lane.buffer.data(), lane.buffer.size());
    if (got > 0) lane.held = {lane.buffer.data(), static_cast<size_t>(got)};
    return AfterLocal(got, POLLIN, wants);
  }
  size_t sent = 0;
  const int returned = SSL_write_ex(server, lane.held.data(), lane.held.size(), &sent);
  if (returned == 1) lane.held = {};
  return AfterTls(server, returned, wants);
}

}  // namespace

void Relay(SSL* server, const Fd& local) {
  Lane down;
  Lane up;
  Step uploaded = Step::kMoved;
  bool local_has_gone = false;
  while (true) {
    Wants wants;
    const Step downloaded = Download(server, local, down, wants);
    if (downloaded == Step::kEnded) break;
    // A server that takes no more may still have sent its reason.
    if (uploaded != Step::kEnded) uploaded = Upload(server, local, up, wants);
    if (downloaded == Step::kMoved || uploaded == Step::kMoved) continue;
    if (local_has_gone) break;
    std::array<pollfd, 2> sockets{
        {{.fd = wants.server != 0 ? SSL_get_fd(server) : -1, .events = wants.server},
         {.fd = local.get(), .events = wants.local}}};
    poll(sockets.data(), sockets.size(), -1);
    local_has_gone = (sockets[1].revents & (POLLHUP | POLLERR)) != 0;
  }
  SSL_shutdown(server);
}

}  // namespace bulkhead::tls
