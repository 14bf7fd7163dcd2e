#include "gate/patch/patch_file.h"

namespace bulkhead {

Result<> PatchFile::Append(std::string_view text) {
  constexpr size_t kBufferBytes = 64 * 1024;
  if (text.size() > max_bytes_ - size_) return Fail(Code::kTooLarge, "{}", too_large_);
  size_ += text.size();
  buffer_ += text;
  return buffer_.size() < kBufferBytes ? Result<>() : Flush();
}

Result<> PatchFile::CheckRoom(uint64_t content_bytes) const {
  if (content_bytes > max_bytes_ - reserved_) return Fail(Code::kTooLarge, "{}", too_large_);
  return {};
}

Result<> PatchFile::Reserve(uint64_t content_bytes) {
  RETURN_IF_ERROR(CheckRoom(content_bytes));
  reserved_ += content_bytes;
  return {};
}

Result<> PatchFile::Flush() {
  hash_.Update(buffer_);
  return WriteAll(file_, std::exchange(buffer_, {}));
}

Result<std::string> PatchFile::Finish() {
  RETURN_IF_ERROR(Flush());
  return hash_.HexDigest();
}

}  // namespace bulkhead
