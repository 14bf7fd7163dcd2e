#include "gate/patch/blob.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/ids.h"
#include "gate/cancel.h"
#include "gate/regular_file.h"

namespace bulkhead {

Result<Blob> Blob::Open(const Dir& parent, const std::string& name, const struct stat& info,
                        const std::atomic<bool>& cancelled) {
  Blob blob;
  blob.cancelled_ = &cancelled;
  if (S_ISLNK(info.st_mode)) {
    ASSIGN_OR_RETURN(blob.target_, parent.ReadLink(name));
    blob.mode_ = "120000";
    blob.size_ = blob.target_.size();
    return blob;
  }
  blob.mode_ = (info.st_mode & S_IXUSR) != 0 ? "100755" : "100644";
  blob.size_ = static_cast<uint64_t>(info.st_size);
  ASSIGN_OR_RETURN(blob.file_, OpenRegular(parent, name, blob.size_));
  return blob;
}

Result<std::string> Blob::Read(uint64_t offset, uint64_t length) const {
  if (!file_) return target_.substr(offset, length);
  RETURN_IF_ERROR(CheckNotCancelled(*cancelled_));
  std::string bytes(length, '\0');
  ASSIGN_OR_RETURN(const size_t got, ReadAt(file_, bytes, offset));
  if (got < length) return Fail(Code::kInternal, "a file shrank while it was being read");
  return bytes;
}

Result<> Blob::Stream(uint64_t offset, uint64_t length,
                      const std::function<Result<>(std::string_view)>& consume) const {
  for (const uint64_t end = offset + length; offset < end; offset += kPieceBytes) {
    ASSIGN_OR_RETURN(const std::string piece, Read(offset, std::min(end - offset, kPieceBytes)));
    RETURN_IF_ERROR(consume(piece));
  }
  return {};
}

Result<std::string> Blob::ObjectName() const {
  constexpr size_t kSha1Bytes = 20;
  if (!exists()) return std::string(2 * kSha1Bytes, '0');
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const auto check = [](bool done) -> Result<> {
    if (!done) return Fail(Code::kInternal, "OpenSSL cannot compute SHA-1, which git needs");
    return {};
  };
  const auto update = [&](std::string_view bytes) {
    return check(EVP_DigestUpdate(hash.get(), bytes.data(), bytes.size()) == 1);
  };
  RETURN_IF_ERROR(check(hash && EVP_DigestInit_ex(hash.get(), EVP_sha1(), nullptr) == 1));
  RETURN_IF_ERROR(update(fmt::format("blob {}{}", size_, '\0')));
  RETURN_IF_ERROR(Stream(0, size_, update));
  std::array<unsigned char, kSha1Bytes> digest{};
  RETURN_IF_ERROR(check(EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr) == 1));
  return Hex(std::string(digest.begin(), digest.end()));
}

Result<bool> HaveSameContent(const Blob& one, const Blob& other) {
  if (one.size() != other.size()) return false;
  for (uint64_t offset = 0; offset < one.size(); offset += Blob::kPieceBytes) {
    const uint64_t length = std::min(one.size() - offset, Blob::kPieceBytes);
    ASSIGN_OR_RETURN(const std::string left, one.Read(offset, length));
    ASSIGN_OR_RETURN(const std::string right, other.Read(offset, length));
    if (left != right) return false;
  }
  return true;
}

}  // namespace bulkhead
