// HTTP/1.1 as a proxy needs it, without I/O. It is strict, and what it passes on is written anew
// from what it understood, so the next server cannot see a request that the gateway did not.
// Errors never quote the message, which may hold a credential.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/host_name.h"

namespace bulkhead::egress {

constexpr size_t kMaxHeadBytes = 64 * 1024;

struct Headers {
  std::vector<std::pair<std::string, std::string>> fields;

  // Names and tokens are given in lower case, and match in any.
  std::vector<std::string_view> All(std::string_view name) const;
  bool HasToken(std::string_view name, std::string_view token) const;
  void Remove(std::string_view name);
  void Add(std::string name, std::string value);
  // Those that concern one connection only, with all that Connection names.
  void RemoveHopByHop();
  // With the empty line that ends them.
  std::string Text() const;
};

struct Framing {
  enum class Kind : uint8_t { kNone, kLength, kChunked, kUntilClose };

  Kind kind = Kind::kNone;
  uint64_t length = 0;

  // Replaces the headers that say where a body ends.
  void Announce(Headers& headers) const;
};

struct Request {
  std::string method;
  // From the target if that names one, and otherwise from Host. Absent only in HTTP/1.0.
  std::optional<HostPort> server;
  bool tls = false;  // The target is an https:// URL.
  std::string path;  // With its query. Empty for CONNECT.
  bool is_http11 = false;
  Headers headers;
  Framing framing;
};

struct Response {
  int status = 0;
  std::string reason;
  bool is_http11 = false;
  Headers headers;
  Framing framing;
};

// The size of the head that `bytes` begin with, or 0 if it is not whole. `searched` is how many of
// them an earlier call has seen.
Result<size_t> FindHeadEnd(std::string_view bytes, size_t searched = 0);

Result<Request> ParseRequest(std::string_view head);
Result<Response> ParseResponse(std::string_view head, std::string_view request_method);

// Whether a client that began with these bytes is plainly speaking HTTP/1.
bool LooksLikeHttp(std::string_view bytes);

// Takes the framing off one body. Chunks' extensions and trailers are dropped.
class BodyReader {
 public:
  explicit BodyReader(Framing framing);

  // Takes bytes off the front of `input`, never past the body's end, and gives the content among
  // them. Call it until the input is empty or the body is done.
  Result<std::string_view> Next(std::string_view& input);
  bool done() const { return state_ == State::kDone; }

 private:
  enum class State : uint8_t { kContent, kSize, kChunkEnd, kTrailer, kDone };

  Result<> TakeLine(std::string_view line);

  bool chunked_;
  State state_ = State::kContent;
  uint64_t left_;
  std::string line_;
  size_t overhead_ = 0;  // Bytes of framing since the last content.
};

// One chunk. Empty content makes the last.
std::string Chunk(std::string_view content);

}  // namespace bulkhead::egress
