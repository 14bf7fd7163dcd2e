#include "loop/async_fd.h"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <tuple>

namespace bulkhead {

struct AsyncFd::Descriptor {
  explicit Descriptor(const Executor& loop) : stream(loop) {}

  Task<bool> Wait(asio::posix::descriptor_base::wait_type event) {
    boost::system::error_code error;
    co_await stream.async_wait(event, asio::redirect_error(asio::use_awaitable, error));
    co_return !error && stream.is_open();
  }

  asio::posix::stream_descriptor stream;
};

AsyncFd::AsyncFd() = default;
AsyncFd::AsyncFd(AsyncFd&&) noexcept = default;
AsyncFd& AsyncFd::operator=(AsyncFd&&) noexcept = default;
AsyncFd::~AsyncFd() = default;

Result<AsyncFd> AsyncFd::Watch(const Executor& loop, Fd fd) {
  RETURN_IF_ERROR(SetNonBlocking(fd));
  AsyncFd watched;
  watched.descriptor_ = std::make_unique<Descriptor>(loop);
  boost::system::error_code error;
  watched.descriptor_->stream.assign(fd.get(), error);
  if (error) return SystemFailure(error.value(), "cannot watch a descriptor");
  std::ignore = fd.Release();
  return watched;
}

int AsyncFd::get() const { return descriptor_ ? descriptor_->stream.native_handle() : -1; }

Task<bool> AsyncFd::Readable() {
  return descriptor_->Wait(asio::posix::descriptor_base::wait_read);
}

Task<bool> AsyncFd::Writable() {
  return descriptor_->Wait(asio::posix::descriptor_base::wait_write);
}

void AsyncFd::Close() {
  if (!*this) return;
  // Released first, which takes it out of epoll even while another process holds a copy.
  const Fd closing(descriptor_->stream.release());
}

}  // namespace bulkhead
