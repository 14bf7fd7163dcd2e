#include "pull/layout_file.h"

#include <unistd.h>

namespace bulkhead::pull {
namespace {

constexpr uint64_t kBlockBytes = 512;

// `name` has under 100 bytes.
std::string Header(const std::string& name, uint64_t size) {
  std::string header(kBlockBytes, '\0');
  const auto put = [&](size_t offset, std::string_view field) {
    header.replace(offset, field.size(), field);
  };
  put(0, name);
  put(100, "0000644");
  // The size in base 256, since octal ends at 8 GiB.
  header[124] = '\x80';
  for (size_t place = 0; place < sizeof size; ++place) {
    header[135 - place] = static_cast<char>(size >> (8 * place));
  }
  put(148, "        0");  // Room for the checksum, and then the type.
  put(257, "ustar  ");
  unsigned sum = 0;
  for (const unsigned char byte : header) sum += byte;
  put(148, fmt::format("{:06o}", sum) + '\0');
  return header;
}

}  // namespace

Result<> LayoutFile::Add(const std::string& name, std::string_view content) {
  ASSIGN_OR_RETURN(const uint64_t offset, Reserve(name, content.size()));
  return WriteAt(offset, content);
}

Result<uint64_t> LayoutFile::Reserve(const std::string& name, uint64_t size) {
  RETURN_IF_ERROR(WriteAt(end_, Header(name, size)));
  const uint64_t offset = end_ + kBlockBytes;
  end_ = offset + (size + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  return offset;
}

Result<> LayoutFile::Finish() const { return WriteAt(end_, std::string(2 * kBlockBytes, '\0')); }

Result<> LayoutFile::WriteAt(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    RETURN_IF_ERROR(Checked(written, "cannot store the download"));
    bytes.remove_prefix(static_cast<size_t>(written));
    offset += static_cast<uint64_t>(written);
  }
  return {};
}

std::string BlobName(std::string_view digest) {
  return fmt::format("blobs/sha256/{}", digest.substr(digest.find(':') + 1));
}

}  // namespace bulkhead::pull
