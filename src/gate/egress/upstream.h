#pragma once

#include <memory>

#include "gate/egress/meter.h"
#include "gate/egress/tether.h"
#include "gate/egress/tls_trust.h"
#include "gate/streams/pipe.h"
#include "model/host_name.h"

struct ssl_st;

namespace bulkhead::egress {

// A TCP connection from the host to one address. Its tether and meter must outlive it.
// A read or a write that passes the meter's allowance fails with kTooLarge.
class Upstream final : public Pipe {
 public:
  static Task<Result<std::shared_ptr<Upstream>>> Connect(Tether& tether, Meter& meter,
                                                         IpAddress address, uint16_t port,
                                                         Clock::time_point deadline);

  Upstream(Tether& tether, Meter& meter, Tether::Handle socket)
      : tether_(tether), meter_(meter), socket_(std::move(socket)) {}
  ~Upstream() override;

  // Fails unless the server proves to be `host`.
  Task<Result<>> StartTls(TlsTrust trust, std::string host, Clock::time_point deadline);

  Task<Result<bool>> Read(std::string& buffer) override { return ReadBy(buffer, kNoDeadline); }
  Task<Result<bool>> ReadBy(std::string& buffer, Clock::time_point deadline);
  // The next read gives these first.
  void PutBack(std::string bytes) { put_back_ = std::move(bytes); }
  Task<Result<>> Write(std::string_view bytes) override;
  void End() override;
  void Cut() override { socket_->Close(); }

  // The server has neither said anything that is unread, nor hung up.
  bool IsQuiet() const;
  const Tether::Handle& socket() const { return socket_; }

 private:
  // The outcome of one try. With neither a count nor a failure, it is to be tried again.
  struct Attempt {
    std::optional<size_t> count;
    bool wants_to_write = false;
  };

  Result<Attempt> TryRead(std::string& buffer);
  Result<Attempt> TryWrite(std::string_view bytes);
  Result<Attempt> TlsOutcome(int returned) const;
  Task<Result<>> AwaitRetry(Attempt attempt, Clock::time_point deadline);
  Task<Result<>> Pay(size_t bytes);

  Tether& tether_;
  Meter& meter_;
  Tether::Handle socket_;
  std::shared_ptr<ssl_st> tls_;
  std::string put_back_;
  unsigned payments_ = 0;
};

}  // namespace bulkhead::egress
