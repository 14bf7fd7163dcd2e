// One HTTP exchange at a time, through libcurl. It follows no redirect.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead::pull {

struct Network {
  std::string certificates;  // PEM, in place of the system's. May be empty.
  std::string proxy;         // Empty leaves it to the environment.
  // Set to end every exchange.
  std::atomic<bool> stopping = false;
};

// Takes a successful response's body. `offset` is where the piece belongs in the whole.
using Receiver = std::function<Result<>(uint64_t offset, std::string_view piece)>;

struct Request {
  std::string url;
  std::string accept;
  std::string authorization;
  std::string form;     // Makes it a POST.
  uint64_t from = 0;    // Asks for the rest from here. The server may send the whole instead.
  bool direct = false;  // Never through a proxy.
};

struct Response {
  long status = 0;
  // The exchange broke off, perhaps after some of the body.
  std::optional<Error> broken;
  bool untrusted = false;  // What broke it was the server's certificate.
  std::string location;    // Absolute.
  std::string challenges;
  std::string digest;
  std::chrono::seconds retry_after{};
  std::string complaint;  // The start of an unsuccessful response's body.

  bool succeeded() const { return !broken && (status == 200 || status == 206); }
};

// Keeps its connections open. For one thread.
class Transfer {
 public:
  explicit Transfer(const Network& network);

  // Fails only if `receive` does, or the response is for another range.
  Result<Response> Perform(const Request& request, const Receiver& receive);

 private:
  const Network& network_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

std::string PercentEncoded(std::string_view text);

}  // namespace bulkhead::pull
