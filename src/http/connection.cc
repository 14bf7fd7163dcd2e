#include "http/connection.h"

#include <sys/socket.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/log.h"

namespace bulkhead::http {
namespace {

constexpr Clock::time_point kNever = Clock::time_point::max();
constexpr unsigned kMaxCallsWithoutYield = 8;
constexpr size_t kDiscardBytes = 64 * 1024;

Failure Gone() { return Fail(Code::kUnavailable, "the client closed the connection"); }

ssize_t SendSome(int socket, const Connection::Pieces& pieces) {
  std::array<iovec, std::tuple_size_v<Connection::Pieces>> vectors;
  std::ranges::transform(pieces, vectors.begin(), [](std::string_view piece) {
    return iovec{const_cast<char*>(piece.data()), piece.size()};
  });
  const msghdr message{.msg_iov = vectors.data(), .msg_iovlen = vectors.size()};
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void RemovePrefix(Connection::Pieces& pieces, size_t count) {
  for (std::string_view& piece : pieces) {
    const size_t removed = std::min(count, piece.size());
    piece.remove_prefix(removed);
    count -= removed;
  }
}

}  // namespace

Clock::time_point DeadlineAfter(std::optional<Clock::duration> timeout) {
  return timeout ? Clock::now() + *timeout : kNever;
}

Connection::Connection(asio::posix::stream_descriptor socket, std::shared_ptr<HangupWatch> hangups)
    : socket_(std::move(socket)), hangups_(std::move(hangups)), timer_(socket_.get_executor()) {}

Task<Result<>> Connection::Receive(size_t most, Clock::time_point deadline) {
  if (consumed_ > 0) {
    std::ranges::copy(input(), buffer_.begin());
    filled_ -= std::exchange(consumed_, 0);
  }
  if (buffer_.size() < filled_ + most) buffer_.resize(filled_ + most);
  receive_cancelled_ = false;
  if (MustYield()) co_await asio::post(socket_.get_executor(), asio::use_awaitable);
  while (!receive_cancelled_) {
    const ssize_t got = recv(socket_.native_handle(), &buffer_[filled_], most, MSG_DONTWAIT);
    if (got > 0) {
      filled_ += static_cast<size_t>(got);
      co_return Result<>();
    }
    if (got == 0 || errno != EAGAIN) co_return Gone();
    if (Clock::now() >= deadline) {
      co_return Fail(Code::kTimedOut, "the client took too long to send its request");
    }
    co_await Wait(asio::posix::descriptor_base::wait_read, deadline);
  }
  co_return Fail(Code::kCancelled, "the rest of the request is no longer wanted");
}

void Connection::CancelReceive() {
  receive_cancelled_ = true;
  socket_.cancel();
}

bool Connection::HasPendingInput() {
  char byte = 0;
  return recv(socket_.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

Task<Result<>> Connection::Send(Pieces pieces, std::optional<Clock::duration> stall_timeout) {
  if (MustYield()) co_await asio::post(socket_.get_executor(), asio::use_awaitable);
  Clock::time_point deadline = DeadlineAfter(stall_timeout);
  while (!std::ranges::all_of(pieces, &std::string_view::empty)) {
    const ssize_t sent = SendSome(socket_.native_handle(), pieces);
    if (sent >= 0) {
      RemovePrefix(pieces, static_cast<size_t>(sent));
      deadline = DeadlineAfter(stall_timeout);
    } else if (errno != EAGAIN) {
      co_return Gone();
    } else if (Clock::now() >= deadline) {
      co_return Fail(Code::kTimedOut, "the client stopped reading the response");
    } else {
      co_await Wait(asio::posix::descriptor_base::wait_write, deadline);
    }
  }
  co_return Result<>();
}

Task<> Connection::Linger(Clock::time_point deadline) {
  shutdown(socket_.native_handle(), SHUT_WR);
  do {
    Consume(input().size());
  } while (Clock::now() < deadline && co_await Receive(kDiscardBytes, deadline));
}

void Connection::Cut() { shutdown(socket_.native_handle(), SHUT_RDWR); }

void Connection::WatchHangup(std::function<void()> gone) {
  // Without the watch, a handler still learns of the hang-up when it next writes.
  LogIfError(hangups_->Add(socket_.native_handle(), std::move(gone)));
}

Task<> Connection::Wait(asio::posix::descriptor_base::wait_type readiness,
                        Clock::time_point deadline) {
  WakeBy(deadline);
  boost::system::error_code woken_early;
  co_await socket_.async_wait(readiness, asio::redirect_error(asio::use_awaitable, woken_early));
  calls_since_yield_ = 0;
}

// Moving a timer can cost a system call, so one that will fire too early is left to do so. The
// wait then returns, finds that it has time left, and sets the timer anew.
void Connection::WakeBy(Clock::time_point deadline) {
  if (deadline >= timer_expiry_) return;
  timer_expiry_ = deadline;
  timer_.expires_at(deadline);
  timer_.async_wait([weak = weak_from_this()](boost::system::error_code replaced) {
    const std::shared_ptr<Connection> self = weak.lock();
    if (replaced || !self) return;
    self->timer_expiry_ = kNever;
    self->socket_.cancel();
  });
}

bool Connection::MustYield() { return ++calls_since_yield_ % kMaxCallsWithoutYield == 0; }

}  // namespace bulkhead::http
