// The client's side of one HTTP/1.1 connection, blocking and in constant memory.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace bulkhead::cli {

// Every failure is kUnavailable, and leaves the connection of no use for another request.
class Connection {
 public:
  explicit Connection(Fd socket);

  const Fd& socket() const { return socket_; }

  // Fails with EPIPE once the server has answered or hung up. ReadHead still gets the answer.
  Result<> Send(std::string_view bytes);
  // An empty chunk ends the body.
  Result<> SendChunk(std::string_view bytes);

  // Reads up to the body of the next final response, and gives its status.
  Result<int> ReadHead();
  // Whatever has arrived of the body, valid until the next call. Empty only at the body's end.
  Result<std::string_view> ReadBody(size_t most = SIZE_MAX);
  // The next `most` bytes of the body, or fewer if it ends first.
  Result<std::string> ReadBodyText(size_t most);

  // True if every response was read to its end and the server will take another request.
  bool reusable() const { return keep_alive_ && framing_ == Framing::kNone; }

 private:
  enum class Framing : uint8_t { kNone, kLength, kFirstChunk, kChunks, kUntilClose };

  Result<size_t> Receive();
  Result<std::string_view> ReadLine();
  Result<int> ReadStatusLine();
  Result<> ReadHeaders();
  Result<> ApplyHeader(std::string_view line);
  Result<> StartChunk();
  Failure Broken(Failure failure);
  Failure Malformed(std::string_view what);

  Fd socket_;
  std::unique_ptr<char[]> buffer_;
  std::string_view unread_;  // Within `buffer_`.
  Framing framing_ = Framing::kNone;
  uint64_t remaining_ = 0;  // Of the body or the chunk.
  bool keep_alive_ = true;
};

// Encodes every byte but letters, digits, "-._~" and those in `kept`.
std::string PercentEncoded(std::string_view text, std::string_view kept = "");

}  // namespace bulkhead::cli
