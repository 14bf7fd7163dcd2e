// Feeds each parser of a workload's bytes, and checks that what it passes on has one meaning.
#include <cstddef>
#include <cstdint>

#include "gate/egress/client_hello.h"
#include "gate/egress/service_request.h"
#include "model/host_rule.h"

namespace bulkhead::egress {
namespace {

void CheckHost(std::string_view text) {
  std::ignore = AddressRange::Parse(text);
  if (const auto rule = HostRule::Parse(text)) CHECK(HostRule::Parse(rule->Text()) == *rule);
  const Result<HostPort> server = HostPort::Parse(text, 80);
  if (!server) return;
  CHECK(HostPort::Parse(server->Text(), 1) == *server);
  CHECK(server->host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:") ==
        std::string::npos);
}

void CheckPath(std::string_view target) {
  const Result<std::string> normal = NormalisePath(target);
  if (!normal) return;
  CHECK(NormalisePath(*normal) == *normal);
  const std::string path = normal->substr(0, normal->find('?'));
  CHECK(!path.contains("//") && !(path + "/").contains("/../") && !path.contains('\\'));
}

void CheckBody(std::string_view input) {
  BodyReader reader({Framing::Kind::kChunked});
  while (!input.empty() && !reader.done()) {
    const size_t before = input.size();
    if (!reader.Next(input)) return;
    CHECK(input.size() < before);
  }
}

void CheckRequest(std::string_view bytes) {
  const Result<size_t> size = FindHeadEnd(bytes);
  if (!size || *size == 0) return;
  std::ignore = ParseResponse(bytes.substr(0, *size), "GET");
  Result<Request> request = ParseRequest(bytes.substr(0, *size));
  if (!request || request->path.empty()) return;
  request->headers.RemoveHopByHop();
  request->headers.Remove("host");
  request->framing.Announce(request->headers);
  const std::string sent = fmt::format("{} {} HTTP/1.1\r\nHost: a\r\n{}", request->method,
                                       request->path, request->headers.Text());
  if (request->headers.fields.size() > 250) return;
  const Result<Request> again = ParseRequest(sent);
  CHECK(FindHeadEnd(sent) == sent.size() && again && again->path == request->path);
  CHECK(again->framing.kind == request->framing.kind &&
        again->framing.length == request->framing.length);
}

std::string Sized(std::string_view bytes) {
  return std::string{static_cast<char>(bytes.size() >> 8), static_cast<char>(bytes.size())} +
         std::string(bytes);
}

void CheckHello(std::string_view bytes) {
  std::ignore = ReadServerName(bytes);
  // As a hello's extensions, in one record and in two.
  const std::string hello = std::string("\1\0", 2) + Sized(std::string(38, 0) + Sized(bytes));
  const auto whole = ReadServerName("\x16\3\1" + Sized(hello));
  const auto split =
      ReadServerName("\x16\3\1" + Sized(hello.substr(0, 3)) + "\x16\3\1" + Sized(hello.substr(3)));
  CHECK(whole.value_or("error") == split.value_or("error"));
}

}  // namespace
}  // namespace bulkhead::egress

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::egress;
  const std::string input(reinterpret_cast<const char*>(data), size);
  CheckHost(input);
  CheckPath("/" + input);
  CheckBody(input);
  CheckHello(input);
  CheckRequest(input);
  CheckRequest("GET http://" + input + " HTTP/1.1\r\n\r\n");
  CheckRequest("POST http://a/ HTTP/1.1\r\n" + input + "\r\n\r\n");
  return 0;
}
