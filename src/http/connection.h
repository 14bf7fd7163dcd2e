// A client's socket: buffered input, gathered output and deadlines. It knows nothing of HTTP.
#pragma once

#include <array>
#include <boost/asio/steady_timer.hpp>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "http/hangup_watch.h"

namespace bulkhead::http {

// The moment `timeout` from now, or never.
Clock::time_point DeadlineAfter(std::optional<Clock::duration> timeout);

// Each operation tries its system call first and goes through the loop only if that would block.
// One operation at a time. kUnavailable means that the client has gone or has stopped sending.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Pieces = std::array<std::string_view, 4>;

  Connection(asio::posix::stream_descriptor socket, std::shared_ptr<HangupWatch> hangups);

  // Received and not yet consumed. The bytes stay in place until the next Receive.
  std::string_view input() const { return {buffer_.data() + consumed_, filled_ - consumed_}; }
  void Consume(size_t count) { consumed_ += count; }
  // Adds between 1 and `most` bytes to the input.
  Task<Result<>> Receive(size_t most, Clock::time_point deadline);
  // Makes a Receive that is under way fail with kCancelled.
  void CancelReceive();
  // Whether the kernel holds bytes that have not been received.
  bool HasPendingInput();

  // `stall_timeout` starts again whenever the client takes some bytes.
  Task<Result<>> Send(Pieces pieces, std::optional<Clock::duration> stall_timeout);

  // Ends the output and discards input until the client ends that too. Closing with input unread
  // would reset the connection, and the client might never see what it was sent.
  Task<> Linger(Clock::time_point deadline);
  // Makes every present and later operation fail.
  void Cut();

  void WatchHangup(std::function<void()> gone);
  void UnwatchHangup() { hangups_->Remove(socket_.native_handle()); }

 private:
  // May return early: callers try their system call again.
  Task<> Wait(asio::posix::descriptor_base::wait_type readiness, Clock::time_point deadline);
  void WakeBy(Clock::time_point deadline);
  // Counts a system call. True when a fast client has had the loop to itself for long enough.
  bool MustYield();

  asio::posix::stream_descriptor socket_;
  std::shared_ptr<HangupWatch> hangups_;
  asio::steady_timer timer_;
  Clock::time_point timer_expiry_ = Clock::time_point::max();
  std::vector<char> buffer_;
  size_t consumed_ = 0;
  size_t filled_ = 0;
  unsigned calls_since_yield_ = 0;
  bool receive_cancelled_ = false;
};

}  // namespace bulkhead::http
