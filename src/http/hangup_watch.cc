#include "http/hangup_watch.h"

#include <sys/epoll.h>

namespace bulkhead::http {

Result<asio::posix::stream_descriptor> Register(const Executor& loop, Fd descriptor) {
  asio::posix::stream_descriptor registered(loop);
  boost::system::error_code error;
  registered.assign(descriptor.get(), error);
  if (error) return SystemFailure(error.value(), "cannot watch a descriptor");
  std::ignore = descriptor.Release();
  return registered;
}

Result<std::shared_ptr<HangupWatch>> HangupWatch::Create(const Executor& loop, bool is_tcp) {
  ASSIGN_OR_RETURN(Fd epoll, Own(epoll_create1(EPOLL_CLOEXEC), "cannot create an epoll set"));
  ASSIGN_OR_RETURN(auto registered, Register(loop, std::move(epoll)));
  return std::make_shared<HangupWatch>(std::move(registered), is_tcp);
}

Result<> HangupWatch::Add(int socket, std::function<void()> gone) {
  if (!callbacks_.contains(socket)) {
    // A Unix peer's close is EPOLLHUP. A TCP peer's is only a FIN, just as its half-close is.
    epoll_event event{.events = is_tcp_ ? EPOLLRDHUP : EPOLLHUP, .data = {.fd = socket}};
    RETURN_IF_ERROR(Checked(epoll_ctl(epoll_.native_handle(), EPOLL_CTL_ADD, socket, &event),
                            "cannot watch a client"));
  }
  callbacks_[socket] = std::move(gone);
  Await();
  return {};
}

void HangupWatch::Remove(int socket) {
  if (callbacks_.erase(socket) == 0) return;
  epoll_ctl(epoll_.native_handle(), EPOLL_CTL_DEL, socket, nullptr);
  // A wait for nothing would keep the loop from ending.
  if (callbacks_.empty()) epoll_.cancel();
}

void HangupWatch::Await() {
  if (awaiting_ || callbacks_.empty()) return;
  awaiting_ = true;
  epoll_.async_wait(asio::posix::descriptor_base::wait_read,
                    [self = shared_from_this()](boost::system::error_code) {
                      self->awaiting_ = false;
                      self->CallBack();
                      self->Await();
                    });
}

void HangupWatch::CallBack() {
  // One event at a time: a callback may remove other sockets.
  epoll_event event{};
  while (!callbacks_.empty() && epoll_wait(epoll_.native_handle(), &event, 1, 0) == 1) {
    const int socket = event.data.fd;
    const std::function<void()> gone = std::move(callbacks_.at(socket));
    Remove(socket);
    gone();
  }
}

}  // namespace bulkhead::http
