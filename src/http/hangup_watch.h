#pragma once

#include <boost/asio/posix/stream_descriptor.hpp>
#include <functional>
#include <memory>
#include <unordered_map>

#include "base/fd.h"
#include "loop/task.h"

namespace bulkhead::http {

// Gives a descriptor to the loop, so that it can be waited for.
Result<asio::posix::stream_descriptor> Register(const Executor& loop, Fd descriptor);

// Tells when the peers of sockets hang up. Asio can wait for readability only, which pipelined
// bytes and a half-close cause as well, so this keeps an epoll set of its own.
class HangupWatch : public std::enable_shared_from_this<HangupWatch> {
 public:
  static Result<std::shared_ptr<HangupWatch>> Create(const Executor& loop, bool is_tcp);
  HangupWatch(asio::posix::stream_descriptor epoll, bool is_tcp)
      : epoll_(std::move(epoll)), is_tcp_(is_tcp) {}

  // The loop calls `gone` at most once. Remove the socket before closing it.
  Result<> Add(int socket, std::function<void()> gone);
  void Remove(int socket);

 private:
  void Await();
  void CallBack();

  asio::posix::stream_descriptor epoll_;
  bool is_tcp_;
  bool awaiting_ = false;
  std::unordered_map<int, std::function<void()>> callbacks_;
};

}  // namespace bulkhead::http
