#include "helper/archive_library.h"

#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "base/escape.h"

namespace bulkhead::helper {

ArchiveHandle NewArchiveHandle() {
  ArchiveHandle handle(archive_read_new(), archive_read_free);
  CHECK(handle != nullptr);
  return handle;
}

Result<> OpenArchive(const ArchiveHandle& handle, int descriptor) {
  constexpr size_t kBlockBytes = 64 * 1024;
  RETURN_IF_ERROR(Checked(lseek(descriptor, 0, SEEK_SET), "cannot rewind the archive"));
  if (archive_read_open_fd(handle.get(), descriptor, kBlockBytes) == ARCHIVE_OK) return {};
  return Explain(Complaint(handle));
}

std::string_view Complaint(const ArchiveHandle& handle) {
  const char* text = archive_error_string(handle.get());
  return text ? text : "";
}

// The libraries give the same code to nearly every fault, so only their words tell them apart.
Failure Explain(std::string_view complaint) {
  const auto mentions = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](auto word) { return complaint.contains(word); });
  };
  if (mentions({"Unrecognized archive format"})) return NotAnArchive();
  if (mentions({"Truncated", "truncated", "unexpected end of file", "No progress is possible"})) {
    return Truncated();
  }
  if (mentions({"Encrypted", "encrypted"})) return Encrypted();
  if (mentions({"CRC", "checksum", "incorrect data check", "incorrect length check"})) {
    return Fail(Code::kInvalid, "the archive is damaged: its content does not match its checksum");
  }
  if (mentions({"Unsupported", "unsupported"})) {
    return Fail(Code::kInvalid, "the archive uses an unsupported feature ({}); pack it as tar.gz",
                Quoted(complaint));
  }
  return Fail(Code::kInvalid, "the archive is damaged ({})", Quoted(complaint));
}

Failure Truncated() {
  return Fail(Code::kInvalid, "the archive is truncated; copy or pack it again");
}

Failure Encrypted() {
  return Fail(Code::kInvalid, "the archive is encrypted; pack it again without a password");
}

Failure NotAnArchive() {
  return Fail(Code::kInvalid,
              "the file is not a tar, tar.gz, tar.zst, tar.xz, tar.bz2 or zip archive");
}

}  // namespace bulkhead::helper
