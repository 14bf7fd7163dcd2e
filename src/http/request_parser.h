// Beast's HTTP/1.1 parser behind a plain interface. It does no I/O.
#pragma once

#include <memory>
#include <string_view>

#include "http/request.h"

namespace bulkhead::http {

// Parses one request. Offer it the bytes that it has not consumed yet, with any that came since.
class RequestParser {
 public:
  struct Step {
    size_t consumed = 0;    // Zero means that it needs more input.
    std::string_view body;  // Part of the input, without its chunk framing.
  };

  // The limit also bounds a chunk's header and the trailers. Passing it is kTooLarge.
  explicit RequestParser(size_t max_head_bytes);
  ~RequestParser();

  // No step goes past the end of the head or of the request. Not to be called once done().
  Result<Step> Parse(std::string_view input);

  bool has_head() const;
  bool done() const;
  const Request& request() const;
  // These two are false without a head.
  bool is_http11() const;
  bool wants_keep_alive() const;

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
};

// "Not Found" for 404.
std::string_view ReasonPhrase(int status);

}  // namespace bulkhead::http
