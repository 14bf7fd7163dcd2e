#include "gate/egress/client_hello.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kMaxBytes = 64 * 1024;
constexpr size_t kRecordHeadBytes = 5;
constexpr size_t kMessageHeadBytes = 4;
constexpr char kClientHello = 1;
constexpr size_t kServerNameExtension = 0;

Failure Malformed() { return Fail(Code::kInvalid, "the TLS ClientHello is malformed"); }

size_t Number(std::string_view bytes) {
  size_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

Result<std::string_view> Take(std::string_view& rest, size_t count) {
  if (count > rest.size()) return Malformed();
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

// A field that begins with its length.
Result<std::string_view> TakeSized(std::string_view& rest, size_t length_bytes) {
  ASSIGN_OR_RETURN(const std::string_view length, Take(rest, length_bytes));
  return Take(rest, Number(length));
}

Result<std::string_view> OnlyNameIn(std::string_view extension) {
  ASSIGN_OR_RETURN(std::string_view list, TakeSized(extension, 2));
  ASSIGN_OR_RETURN(const std::string_view kind, Take(list, 1));
  ASSIGN_OR_RETURN(const std::string_view name, TakeSized(list, 2));
  if (Number(kind) != 0 || name.empty() || !list.empty() || !extension.empty()) return Malformed();
  return name;
}

Result<std::string> NameInHello(std::string_view hello) {
  RETURN_IF_ERROR(Take(hello, 2 + 32));  // The version and the random bytes.
  // The session, the ciphers and the compression methods.
  for (const size_t length_bytes : {1, 2, 1}) RETURN_IF_ERROR(TakeSized(hello, length_bytes));
  if (hello.empty()) return "";
  ASSIGN_OR_RETURN(std::string_view extensions, TakeSized(hello, 2));
  if (!hello.empty()) return Malformed();
  std::string_view name;
  while (!extensions.empty()) {
    ASSIGN_OR_RETURN(const std::string_view kind, Take(extensions, 2));
    ASSIGN_OR_RETURN(const std::string_view extension, TakeSized(extensions, 2));
    if (Number(kind) != kServerNameExtension) continue;
    if (!name.empty()) return Malformed();
    ASSIGN_OR_RETURN(name, OnlyNameIn(extension));
  }
  return std::string(name);
}

}  // namespace

Result<std::optional<std::string>> ReadServerName(std::string_view bytes) {
  std::string message;
  for (std::string_view rest = bytes.substr(0, kMaxBytes); rest.size() >= kRecordHeadBytes;) {
    const size_t length = Number(rest.substr(3, 2));
    if (rest[0] != kTlsHandshakeRecord || rest[1] != 3 || length == 0) return Malformed();
    if (rest.size() < kRecordHeadBytes + length) break;
    message += rest.substr(kRecordHeadBytes, length);
    rest.remove_prefix(kRecordHeadBytes + length);
    if (message[0] != kClientHello) return Malformed();
    if (message.size() < kMessageHeadBytes) continue;
    const size_t whole = kMessageHeadBytes + Number(std::string_view(message).substr(1, 3));
    if (message.size() > whole) return Malformed();
    if (message.size() == whole) {
      return NameInHello(std::string_view(message).substr(kMessageHeadBytes));
    }
  }
  if (bytes.size() >= kMaxBytes) return Fail(Code::kInvalid, "the TLS ClientHello is over 64 KiB");
  return std::nullopt;
}

}  // namespace bulkhead::egress
