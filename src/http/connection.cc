#include "http/connection.h"

#include <sys/socket.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/log.h"

namespace bulkhead::http {
namespace {

using State = Transfer::State;

constexpr char kTlsHandshakeRecord = 22;
constexpr Clock::time_point kNever = Clock::time_point::max();
constexpr unsigned kMaxCallsWithoutYield = 8;
constexpr size_t kDiscardBytes = 64 * 1024;

Failure Gone() { return Fail(Code::kUnavailable, "the client closed the connection"); }

Failure TooSlow() { return Fail(Code::kTimedOut, "the client took too long to send its request"); }

// For what recv or send returned.
Transfer Outcome(ssize_t returned, State if_blocked) {
  if (returned > 0) return {State::kMoved, static_cast<size_t>(returned)};
  return {returned < 0 && errno == EAGAIN ? if_blocked : State::kEnded};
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

Connection::Connection(asio::posix::stream_descriptor socket, std::shared_ptr<HangupWatch> hangups,
                       std::string peer)
    : socket_(std::move(socket)),
      hangups_(std::move(hangups)),
      peer_(std::move(peer)),
      timer_(socket_.get_executor()) {}

Task<Result<bool>> Connection::StartTls(const ServerTls& tls, Clock::time_point deadline) {
  char first = 0;
  while (true) {
    const State state = Outcome(recv(socket_.native_handle(), &first, 1, MSG_PEEK | MSG_DONTWAIT),
                                State::kWantsRead)
                            .state;
    if (state == State::kMoved) break;
    if (state == State::kEnded) co_return Gone();
    if (Clock::now() >= deadline) co_return TooSlow();
    co_await Wait(state, deadline);
  }
  if (first != kTlsHandshakeRecord) co_return false;
  tls_ = TlsSession::Create(tls, socket_.native_handle());
  if (!tls_) co_return Fail(Code::kInternal, "cannot start TLS");
  co_return true;
}

void Connection::EndTls() {
  if (tls_ && !cut_) tls_->SayFarewell();
}

Transfer Connection::ReceiveSome(std::span<char> buffer) {
  // A socket that is shut down still gives up what it had received.
  if (cut_) return {};
  if (tls_) return tls_->Read(buffer);
  return Outcome(recv(socket_.native_handle(), buffer.data(), buffer.size(), MSG_DONTWAIT),
                 State::kWantsRead);
}

Transfer Connection::SendSome(const Pieces& pieces) {
  if (cut_) return {};
  if (tls_) return tls_->Write(pieces);
  std::array<iovec, std::tuple_size_v<Pieces>> vectors;
  std::ranges::transform(pieces, vectors.begin(), [](std::string_view piece) {
    return iovec{const_cast<char*>(piece.data()), piece.size()};
  });
  const msghdr message{.msg_iov = vectors.data(), .msg_iovlen = vectors.size()};
  return Outcome(sendmsg(socket_.native_handle(), &message, MSG_NOSIGNAL | MSG_DONTWAIT),
                 State::kWantsWrite);
}

Task<Result<>> Connection::Receive(size_t most, Clock::time_point deadline) {
  if (consumed_ > 0) {
    std::ranges::copy(input(), buffer_.begin());
    filled_ -= std::exchange(consumed_, 0);
  }
  if (buffer_.size() < filled_ + most) buffer_.resize(filled_ + most);
  receive_cancelled_ = false;
  if (MustYield()) co_await asio::post(socket_.get_executor(), asio::use_awaitable);
  while (!receive_cancelled_) {
    const Transfer got = ReceiveSome({&buffer_[filled_], most});
    filled_ += got.bytes;
    if (got.state == State::kMoved) co_return Result<>();
    if (got.state == State::kEnded) co_return Gone();
    if (Clock::now() >= deadline) co_return TooSlow();
    co_await Wait(got.state, deadline);
  }
  co_return Fail(Code::kCancelled, "the rest of the request is no longer wanted");
}

void Connection::CancelReceive() {
  receive_cancelled_ = true;
  socket_.cancel();
}

bool Connection::HasPendingInput() {
  if (tls_ && tls_->HasPendingInput()) return true;
  char byte = 0;
  return recv(socket_.native_handle(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

Task<Result<>> Connection::Send(Pieces pieces, std::optional<Clock::duration> stall_timeout) {
  if (MustYield()) co_await asio::post(socket_.get_executor(), asio::use_awaitable);
  Clock::time_point deadline = DeadlineAfter(stall_timeout);
  while (!std::ranges::all_of(pieces, &std::string_view::empty)) {
    const Transfer sent = SendSome(pieces);
    if (sent.state == State::kMoved) {
      RemovePrefix(pieces, sent.bytes);
      deadline = DeadlineAfter(stall_timeout);
    } else if (sent.state == State::kEnded) {
      co_return Gone();
    } else if (Clock::now() >= deadline) {
      if (tls_) Cut();  // Nothing can follow half a record.
      co_return Fail(Code::kTimedOut, "the client stopped reading the response");
    } else {
      co_await Wait(sent.state, deadline);
    }
  }
  co_return Result<>();
}

Task<> Connection::Linger(Clock::time_point deadline) {
  shutdown(socket_.native_handle(), SHUT_WR);
  tls_.reset();  // What is discarded need not be decrypted.
  do {
    Consume(input().size());
  } while (Clock::now() < deadline && co_await Receive(kDiscardBytes, deadline));
}

void Connection::Cut() {
  cut_ = true;
  shutdown(socket_.native_handle(), SHUT_RDWR);
  socket_.cancel();
}

void Connection::SetDawdling(bool dawdling) { dawdling_since_ = dawdling ? Clock::now() : kNever; }

void Connection::WatchHangup(std::function<void()> gone) {
  // Without the watch, a handler still learns of the hang-up when it next writes.
  LogIfError(hangups_->Add(socket_.native_handle(), std::move(gone)));
}

Task<> Connection::Wait(State wanted, Clock::time_point deadline) {
  const auto readiness = wanted == State::kWantsRead ? asio::posix::descriptor_base::wait_read
                                                     : asio::posix::descriptor_base::wait_write;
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
