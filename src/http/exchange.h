#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "http/options.h"
#include "http/request.h"
#include "loop/task.h"

namespace bulkhead::http {

class Connection;
class RequestParser;

// Whether a request's body is held to ServerOptions::body_timeout and min_body_rate.
enum class Patience : uint8_t { kLimited, kUnlimited };

// One request and its response, valid until the handler returns. One read and one write at a time.
// Bytes passed by view must live until the operation ends; a temporary in the co_await does.
// Failures: kUnavailable if the client has gone, kTimedOut, and kInvalid for a malformed body.
class Exchange {
 public:
  // The response ends the connection unless `accepting` is true when it begins.
  Exchange(Connection& connection, RequestParser& parser, const ServerOptions& options,
           const bool& accepting);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  const Request& request() const;
  // The client's IP address, or "" on a Unix socket.
  std::string peer() const;

  // The whole body. kTooLarge past `limit`, and before any is read if its length is declared.
  Task<Result<std::string>> ReadBody(size_t limit);
  // The body's next piece, valid until the next read. Empty only at the body's end.
  // A client that sent "Expect: 100-continue" is told to go on by the first read.
  Task<Result<std::string_view>> ReadSome(Patience patience = Patience::kLimited);
  // Makes a waiting read, and every later one, fail with kCancelled. A response is still possible.
  void CancelReads();

  // A whole response in one write. The server adds the headers that frame it. Control characters
  // in `headers` become spaces. If the request's body is unread, the connection closes afterwards.
  Task<Result<>> Respond(int status, Headers headers, std::string_view body);
  // The API's JSON error, with the status for its code. 429 and 503 come with Retry-After.
  // If a response has begun, this sends nothing and fails.
  Task<Result<>> RespondError(Error error);
  // The same shape, for a status or a code that no Code stands for.
  Task<Result<>> RespondError(int status, std::string_view code, std::string_view message,
                              Headers headers = {});

  // Starts a streamed response, chunked unless its `length` is given. The head leaves with the
  // first Write, even an empty one, or with End. If the handler returns without End, the
  // connection closes and the client sees the response as cut short.
  void Begin(int status, const Headers& headers, std::optional<uint64_t> length = std::nullopt);
  Task<Result<>> Write(std::string_view bytes);
  // Writes part of a regular file in constant memory. A file that ends too soon is an error.
  Task<Result<>> WriteFile(const Fd& file, uint64_t offset, uint64_t length);
  // Sends `last` and the response's end in one write.
  Task<Result<>> End(std::string_view last = {});
  // Answers 101 to a request whose body has been read. From then on ReadSome, Write and End carry
  // the connection's own bytes, and the connection closes after the handler.
  Task<Result<>> SwitchProtocols(Headers headers);
  // Whether it is too late to choose a status.
  bool begun() const { return stage_ != Stage::kUnanswered; }

  // Has the loop call `gone` once if the client goes, or has gone already; never within this
  // call, and never after the handler has returned. It replaces an earlier callback.
  // On a Unix socket a client that only stops sending has not gone. TCP cannot tell the two apart.
  void OnDisconnect(std::function<void()> gone);
  // Ends the connection at once, as if the client had gone: reads and writes fail, waiting or not,
  // and the loop calls the OnDisconnect callback. It may be called while the handler is suspended.
  void Cut();

  // For the server, after the handler: whether the connection can carry another request.
  bool reusable() const { return ended() && keep_alive_; }
  bool ended() const { return stage_ == Stage::kEnded; }

 private:
  enum class Stage : uint8_t { kUnanswered, kStreaming, kEnded, kBroken };

  bool AwaitsContinue() const;
  Task<Result<>> ReceiveBody(Patience patience);
  Task<Result<std::string_view>> ReadSwitched();
  Task<Result<>> Send(std::string_view bytes, bool last);

  Connection& connection_;
  RequestParser& parser_;
  const ServerOptions& options_;
  const bool& accepting_;
  Stage stage_ = Stage::kUnanswered;
  std::string unsent_head_;
  std::optional<uint64_t> bytes_owed_;
  uint64_t body_bytes_ = 0;
  Clock::duration body_waits_{};
  bool chunked_ = false;
  bool bodiless_ = false;
  bool switched_ = false;
  bool keep_alive_ = false;
  bool continued_ = false;
  bool reads_cancelled_ = false;
};

}  // namespace bulkhead::http
