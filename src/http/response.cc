#include "http/response.h"

#include <array>
#include <ctime>

#include "base/escape.h"
#include "http/request_parser.h"

namespace bulkhead::http {
namespace {

void AppendWithoutControls(std::string& head, std::string_view text) {
  for (const unsigned char byte : text) {
    head += byte < 0x20 || byte == 0x7f ? ' ' : static_cast<char>(byte);
  }
}

}  // namespace

std::string StartHead(int status) {
  const time_t now = time(nullptr);
  tm parts{};
  std::array<char, 40> date{};
  strftime(date.data(), date.size(), "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
  return fmt::format("HTTP/1.1 {} {}\r\nDate: {}\r\n", status, ReasonPhrase(status), date.data());
}

void AppendHeaders(std::string& head, const Headers& headers) {
  for (const auto& [name, value] : headers) {
    AppendWithoutControls(head, name);
    head += ": ";
    AppendWithoutControls(head, value);
    head += "\r\n";
  }
}

int StatusFor(Code code) {
  switch (code) {
    case Code::kInvalid:
      return 400;
    case Code::kUnauthenticated:
      return 401;
    case Code::kForbidden:
      return 403;
    case Code::kNotFound:
      return 404;
    case Code::kTimedOut:
      return 408;
    case Code::kConflict:
    case Code::kCancelled:
      return 409;
    case Code::kTooLarge:
      return 413;
    case Code::kBusy:
      return 429;
    case Code::kUnavailable:
      return 503;
    case Code::kNoSpace:
      return 507;
    case Code::kInternal:
      break;
  }
  return 500;
}

std::string ErrorBody(std::string_view code, std::string_view message) {
  return fmt::format("{{\"error\":{{\"code\":{},\"message\":{}}}}}\n", EscapedJsonString(code),
                     EscapedJsonString(message));
}

}  // namespace bulkhead::http
