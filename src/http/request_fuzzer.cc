// Feeds the request parser any bytes, split anywhere. Beast's own assertions are part of the check.
#include <cstddef>
#include <cstdint>
#include <string>

#include "http/request_parser.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const size_t piece_bytes = data[0] / 2 % 8 + 1;
  std::string stream =
      data[0] % 2 == 0 ? "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" : "";
  stream.append(reinterpret_cast<const char*>(data) + 1, size - 1);

  bulkhead::http::RequestParser parser(256);
  std::string waiting;
  for (size_t next = 0; next < stream.size() && !parser.done(); next += piece_bytes) {
    waiting += stream.substr(next, piece_bytes);
    while (!parser.done()) {
      const auto step = parser.Parse(waiting);
      if (!step) return 0;
      CHECK(step->consumed <= waiting.size());
      if (step->consumed == 0) break;
      waiting.erase(0, step->consumed);
    }
  }
  return 0;
}
