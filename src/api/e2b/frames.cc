#include "api/e2b/frames.h"

#include <openssl/evp.h>

#include <algorithm>

namespace bulkhead::api::e2b {
namespace {

constexpr size_t kHeaderBytes = 5;

}  // namespace

std::string Frame(FrameKind kind, std::string_view json) {
  std::string frame(1, static_cast<char>(kind));
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(json.size() >> shift);
  frame += json;
  return frame;
}

void FrameParser::Feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

Result<std::optional<std::string_view>> FrameParser::Next() {
  const std::string_view rest = std::string_view(buffer_).substr(taken_);
  if (rest.size() < kHeaderBytes) return std::nullopt;
  if (rest.front() != 0) {
    return Fail(Code::kInvalid, "a frame has the flags {}; send plain, uncompressed messages",
                static_cast<uint8_t>(rest.front()));
  }
  size_t length = 0;
  for (const unsigned char byte : rest.substr(1, 4)) length = length << 8 | byte;
  if (length > kMaxMessageBytes) {
    return Fail(Code::kTooLarge, "a message is over {} bytes", kMaxMessageBytes);
  }
  if (rest.size() < kHeaderBytes + length) return std::nullopt;
  taken_ += kHeaderBytes + length;
  return rest.substr(kHeaderBytes, length);
}

std::string Base64(std::string_view bytes) {
  // OpenSSL adds a NUL, which a string has room for.
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()),
                  reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  return text;
}

Result<std::string> FromBase64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string padded(text);
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  // OpenSSL would skip white space at either end, and take padding in the middle.
  const auto is_digit = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '+' || byte == '/';
  };
  if (text.size() % 4 == 1 || !std::ranges::all_of(padded, is_digit)) {
    return Fail(Code::kInvalid, "it is not base64");
  }
  padded.resize((padded.size() + 3) / 4 * 4, 'A');
  std::string bytes(padded.size() / 4 * 3, '\0');
  EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                  reinterpret_cast<const uint8_t*>(padded.data()), static_cast<int>(padded.size()));
  bytes.resize(text.size() * 3 / 4);
  return bytes;
}

}  // namespace bulkhead::api::e2b
