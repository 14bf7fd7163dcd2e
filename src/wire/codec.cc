#include "wire/codec.h"

namespace bulkhead::wire {

void Encoder::Put(const std::string& text) {
  Put(static_cast<uint32_t>(text.size()));
  bytes_ += text;
}

void Encoder::Put(const Error& error) { Each(error.code, error.message, error.system_error); }

void Decoder::Get(bool& flag) {
  uint8_t byte = 0;
  Get(byte);
  intact_ = intact_ && byte <= 1;
  flag = byte == 1;
}

void Decoder::Get(std::string& text) {
  uint32_t length = 0;
  Get(length);
  text = Take(length);
}

void Decoder::Get(Error& error) {
  Each(error.code, error.message, error.system_error);
  intact_ = intact_ && error.code <= Code::kCancelled;
}

std::string_view Decoder::Take(size_t count) {
  intact_ = intact_ && count <= rest_.size();
  if (!intact_) return {};
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

}  // namespace bulkhead::wire
