// A client's socket: buffered input, gathered output, deadlines and TLS. It knows nothing of HTTP.
#pragma once

#include <array>
#include <boost/asio/steady_timer.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/hangup_watch.h"
#include "http/tls_session.h"

namespace bulkhead::http {

// The moment `timeout` from now, or never.
Clock::time_point DeadlineAfter(std::optional<Clock::duration> timeout);

// Each operation tries its system call first and goes through the loop only if that would block.
// One Receive and one Send at a time. kUnavailable: the client has gone or has stopped sending.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Pieces = std::array<std::string_view, 4>;

  Connection(asio::posix::stream_descriptor socket, std::shared_ptr<HangupWatch> hangups,
             std::string peer);

  const std::string& peer() const { return peer_; }

  // Waits for the client's first byte. If that starts a handshake, which the next Receive carries
  // out, all further bytes go through TLS. If not, this gives false and the connection stays plain.
  Task<Result<bool>> StartTls(const ServerTls& tls, Clock::time_point deadline);
  // Ends TLS in order, which tells the client that nothing was cut off.
  void EndTls();

  // Received and not yet consumed. The bytes stay in place until the next Receive.
  std::string_view input() const { return {buffer_.data() + consumed_, filled_ - consumed_}; }
  void Consume(size_t count) { consumed_ += count; }
  // Adds between 1 and `most` bytes to the input.
  Task<Result<>> Receive(size_t most, Clock::time_point deadline);
  // Makes a Receive that is under way fail with kCancelled.
  void CancelReceive();
  // Whether the kernel or TLS holds bytes that have not been received.
  bool HasPendingInput();

  // `stall_timeout` starts again whenever the client takes some bytes.
  Task<Result<>> Send(Pieces pieces, std::optional<Clock::duration> stall_timeout);

  // Ends the output and discards input until the client ends that too. Closing with input unread
  // would reset the connection, and the client might never see what it was sent.
  Task<> Linger(Clock::time_point deadline);
  // Makes every present and later operation fail.
  void Cut();
  bool is_cut() const { return cut_; }

  // Marks, from now, a wait that any stranger could cause. A full server ends the longest first.
  void SetDawdling(bool dawdling);
  // The clock's maximum if it is not dawdling.
  Clock::time_point dawdling_since() const { return dawdling_since_; }

  void WatchHangup(std::function<void()> gone);
  void UnwatchHangup() { hangups_->Remove(socket_.native_handle()); }

 private:
  Transfer ReceiveSome(std::span<char> buffer);
  Transfer SendSome(const Pieces& pieces);
  // May return early: callers try their system call again.
  Task<> Wait(Transfer::State wanted, Clock::time_point deadline);
  void WakeBy(Clock::time_point deadline);
  // Counts a system call. True when a fast client has had the loop to itself for long enough.
  bool MustYield();

  asio::posix::stream_descriptor socket_;
  std::shared_ptr<HangupWatch> hangups_;
  std::string peer_;
  std::unique_ptr<TlsSession> tls_;
  Clock::time_point dawdling_since_ = Clock::time_point::max();
  asio::steady_timer timer_;
  Clock::time_point timer_expiry_ = Clock::time_point::max();
  std::vector<char> buffer_;
  size_t consumed_ = 0;
  size_t filled_ = 0;
  unsigned calls_since_yield_ = 0;
  bool receive_cancelled_ = false;
  bool cut_ = false;
};

}  // namespace bulkhead::http
