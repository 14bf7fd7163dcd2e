#include "http/exchange.h"

#include <algorithm>
#include <vector>

#include "http/connection.h"
#include "http/request_parser.h"
#include "http/response.h"

namespace bulkhead::http {
namespace {

constexpr size_t kPieceBytes = 128 * 1024;
constexpr size_t kSwitchedBytes = 32 * 1024;  // Such connections are many, and mostly idle.
constexpr size_t kShortResponseBytes = 64 * 1024;

Failure BodyTooLarge(size_t limit) {
  return Fail(Code::kTooLarge, "the request's body is over {} bytes", limit);
}

// What follows a chunk's bytes. An empty chunk would end the response, so none is written.
std::string_view ChunkSuffix(bool has_bytes, bool last) {
  if (last) return has_bytes ? "\r\n0\r\n\r\n" : "0\r\n\r\n";
  return has_bytes ? "\r\n" : "";
}

}  // namespace

Exchange::Exchange(Connection& connection, RequestParser& parser, const ServerOptions& options,
                   const bool& accepting)
    : connection_(connection), parser_(parser), options_(options), accepting_(accepting) {}

const Request& Exchange::request() const { return parser_.request(); }

std::string Exchange::peer() const { return connection_.peer(); }

void Exchange::Cut() { connection_.Cut(); }

Task<Result<std::string>> Exchange::ReadBody(size_t limit) {
  if (request().content_length.value_or(0) > limit) co_return BodyTooLarge(limit);
  std::string body;
  while (!parser_.done()) {
    CO_ASSIGN_OR_RETURN(const std::string_view piece, co_await ReadSome());
    if (piece.size() > limit - body.size()) co_return BodyTooLarge(limit);
    body += piece;
  }
  co_return body;
}

Task<Result<std::string_view>> Exchange::ReadSome(Patience patience) {
  if (connection_.is_cut()) co_return Fail(Code::kUnavailable, "the connection was cut");
  if (switched_) co_return co_await ReadSwitched();
  if (!std::exchange(continued_, true) && AwaitsContinue()) {
    CO_RETURN_IF_ERROR(
        co_await connection_.Send({"HTTP/1.1 100 Continue\r\n\r\n"}, options_.write_timeout));
  }
  while (!parser_.done()) {
    if (reads_cancelled_) co_return Fail(Code::kCancelled, "the body is no longer wanted");
    CO_ASSIGN_OR_RETURN(const RequestParser::Step step, parser_.Parse(connection_.input()));
    connection_.Consume(step.consumed);
    body_bytes_ += step.body.size();
    if (!step.body.empty()) co_return step.body;
    if (step.consumed > 0) continue;
    CO_RETURN_IF_ERROR(co_await ReceiveBody(patience));
  }
  co_return std::string_view();
}

Task<Result<std::string_view>> Exchange::ReadSwitched() {
  if (reads_cancelled_) co_return Fail(Code::kCancelled, "the client's bytes are no longer wanted");
  if (connection_.input().empty()) {
    CO_RETURN_IF_ERROR(co_await connection_.Receive(kSwitchedBytes, DeadlineAfter(std::nullopt)));
  }
  const std::string_view bytes = connection_.input();
  connection_.Consume(bytes.size());
  co_return bytes;
}

// Only the waits count against the client, not the time that the handler takes between reads.
Task<Result<>> Exchange::ReceiveBody(Patience patience) {
  if (patience == Patience::kUnlimited) {
    co_return co_await connection_.Receive(kPieceBytes, DeadlineAfter(std::nullopt));
  }
  using Seconds = std::chrono::duration<double>;
  const Seconds earned(static_cast<double>(body_bytes_) /
                       static_cast<double>(std::max<size_t>(options_.min_body_rate, 1)));
  const auto arrears = std::chrono::duration_cast<Clock::duration>(
      std::max(Seconds(body_waits_) - earned, Seconds::zero()));
  const Clock::time_point start = Clock::now();
  Result<> received =
      co_await connection_.Receive(kPieceBytes, start + options_.body_timeout - arrears);
  body_waits_ += Clock::now() - start;
  if (!received && received.error().code == Code::kTimedOut && arrears > Clock::duration::zero()) {
    co_return Fail(Code::kTimedOut, "the request's body came at under {} bytes a second",
                   options_.min_body_rate);
  }
  co_return received;
}

bool Exchange::AwaitsContinue() const {
  const bool head_sent = begun() && unsent_head_.empty();
  return parser_.is_http11() && !parser_.done() && !head_sent &&
         EqualsIgnoringCase(request().Header("Expect").value_or(""), "100-continue");
}

void Exchange::CancelReads() {
  reads_cancelled_ = true;
  connection_.CancelReceive();
}

Task<Result<>> Exchange::Respond(int status, Headers headers, std::string_view body) {
  Begin(status, std::exchange(headers, {}), body.size());
  // A short response waits only if the client has left earlier ones unread, such as refusals.
  connection_.SetDawdling(body.size() <= kShortResponseBytes);
  Result<> sent = co_await Send(body, true);
  connection_.SetDawdling(false);
  co_return sent;
}

Task<Result<>> Exchange::RespondError(Error error) {
  const int status = StatusFor(error.code);
  Headers headers;
  if (status == 429 || status == 503) headers.emplace_back("Retry-After", "1");
  if (status == 401) headers.emplace_back("WWW-Authenticate", "Bearer");
  const std::string message = std::move(error.message);
  co_return co_await RespondError(status, CodeName(error.code), message, std::move(headers));
}

Task<Result<>> Exchange::RespondError(int status, std::string_view code, std::string_view message,
                                      Headers headers) {
  if (begun()) {
    co_return Fail(Code::kConflict, "cannot report an error once a response has begun: {}",
                   message);
  }
  headers.emplace_back("Content-Type", "application/json");
  co_return co_await Respond(status, std::move(headers), ErrorBody(code, message));
}

void Exchange::Begin(int status, const Headers& headers, std::optional<uint64_t> length) {
  CHECK(!begun());
  stage_ = Stage::kStreaming;
  if (status == 204 || status == 304) length.reset();
  bodiless_ = status == 204 || status == 304 || request().method == "HEAD";
  if (!bodiless_) bytes_owed_ = length;
  // To an HTTP/1.0 client, the connection's end marks the end of a body of unknown length.
  chunked_ = !length && !bodiless_ && parser_.is_http11();
  keep_alive_ = accepting_ && parser_.done() && parser_.wants_keep_alive();

  unsent_head_ = StartHead(status);
  AppendHeaders(unsent_head_, options_.fixed_headers);
  AppendHeaders(unsent_head_, headers);
  if (length) unsent_head_ += fmt::format("Content-Length: {}\r\n", *length);
  if (chunked_) unsent_head_ += "Transfer-Encoding: chunked\r\n";
  if (!keep_alive_) unsent_head_ += "Connection: close\r\n";
  unsent_head_ += "\r\n";
}

Task<Result<>> Exchange::SwitchProtocols(Headers headers) {
  CHECK(!begun());
  if (!parser_.done() || !parser_.is_http11()) {
    co_return Fail(Code::kInvalid, "an upgrade takes an HTTP/1.1 request without a body");
  }
  stage_ = Stage::kStreaming;
  switched_ = true;
  unsent_head_ = StartHead(101);
  AppendHeaders(unsent_head_, options_.fixed_headers);
  AppendHeaders(unsent_head_, std::exchange(headers, {}));
  unsent_head_ += "\r\n";
  co_return co_await Write("");
}

Task<Result<>> Exchange::Write(std::string_view bytes) { return Send(bytes, false); }

Task<Result<>> Exchange::End(std::string_view last) { return Send(last, true); }

Task<Result<>> Exchange::WriteFile(const Fd& file, uint64_t offset, uint64_t length) {
  std::vector<char> buffer(std::min<uint64_t>(length, kPieceBytes));
  while (length > 0) {
    const std::span<char> piece(buffer.data(), std::min<uint64_t>(length, buffer.size()));
    CO_ASSIGN_OR_RETURN(const size_t got, ReadAt(file, piece, offset));
    if (got < piece.size()) co_return Fail(Code::kInternal, "a file ended while it was being sent");
    CO_RETURN_IF_ERROR(co_await Write({piece.data(), got}));
    offset += got;
    length -= got;
  }
  co_return Result<>();
}

Task<Result<>> Exchange::Send(std::string_view bytes, bool last) {
  if (stage_ == Stage::kBroken) co_return Fail(Code::kUnavailable, "the response was cut short");
  CHECK(stage_ == Stage::kStreaming);
  stage_ = Stage::kBroken;
  if (bytes_owed_) {
    if (last ? bytes.size() != *bytes_owed_ : bytes.size() > *bytes_owed_) {
      co_return Fail(Code::kInternal, "a response's body is not of its declared length");
    }
    *bytes_owed_ -= bytes.size();
  }
  const std::string head = std::exchange(unsent_head_, {});
  const std::string size = chunked_ && !bytes.empty() ? fmt::format("{:x}\r\n", bytes.size()) : "";
  Connection::Pieces pieces{head, size, bytes, chunked_ ? ChunkSuffix(!bytes.empty(), last) : ""};
  if (bodiless_) pieces = {head};
  CO_RETURN_IF_ERROR(co_await connection_.Send(pieces, options_.write_timeout));
  stage_ = last ? Stage::kEnded : Stage::kStreaming;
  co_return Result<>();
}

void Exchange::OnDisconnect(std::function<void()> gone) {
  connection_.WatchHangup(std::move(gone));
}

}  // namespace bulkhead::http
