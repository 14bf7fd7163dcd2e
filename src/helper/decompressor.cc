#include "helper/decompressor.h"

#include <unistd.h>
#include <zlib.h>

#include "helper/archive_library.h"

namespace bulkhead::helper {
namespace {

// zlib's own reader, because libarchive's ignores gzip's CRC.
class Gzip final : public Decompressor {
 public:
  Result<> Open(const Fd& file) {
    RETURN_IF_ERROR(Checked(lseek(file.get(), 0, SEEK_SET), "cannot rewind the archive"));
    ASSIGN_OR_RETURN(Fd copy, file.Duplicate());
    stream_.reset(gzdopen(copy.Release(), "r"));
    CHECK(stream_ != nullptr);
    gzbuffer(stream_.get(), 32 * 1024);
    return {};
  }

  Result<size_t> Read(std::span<char> buffer) override {
    const int got = gzread(stream_.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
    if (got > 0) return static_cast<size_t>(got);
    int status = Z_OK;
    const std::string_view complaint = gzerror(stream_.get(), &status);
    if (status == Z_OK) return 0;
    // What comes before the space is the descriptor's number.
    return Explain(complaint.substr(complaint.find(' ') + 1));
  }

 private:
  std::unique_ptr<gzFile_s, decltype(&gzclose_r)> stream_{nullptr, gzclose_r};
};

class LibraryFilters final : public Decompressor {
 public:
  Result<> Open(const Fd& file) {
    // Asked for a filter that it was built without, libarchive would run a program instead.
    if (archive_libzstd_version()) archive_read_support_filter_zstd(handle_.get());
    if (archive_liblzma_version()) archive_read_support_filter_xz(handle_.get());
    if (archive_bzlib_version()) archive_read_support_filter_bzip2(handle_.get());
    archive_read_support_format_raw(handle_.get());
    RETURN_IF_ERROR(OpenArchive(handle_, file.get()));
    // Nobody would count what passes between two filters. Reading the file counts as one.
    if (archive_filter_count(handle_.get()) > 2) {
      return Fail(Code::kInvalid, "the archive is compressed more than once");
    }
    archive_entry* entry = nullptr;
    if (archive_read_next_header(handle_.get(), &entry) == ARCHIVE_OK) return {};
    return Explain(Complaint(handle_));
  }

  Result<size_t> Read(std::span<char> buffer) override {
    const ssize_t got = archive_read_data(handle_.get(), buffer.data(), buffer.size());
    if (got < 0) return Explain(Complaint(handle_));
    return static_cast<size_t>(got);
  }

 private:
  ArchiveHandle handle_ = NewArchiveHandle();
};

template <typename Kind>
Result<std::unique_ptr<Decompressor>> Open(const Fd& file) {
  auto decompressor = std::make_unique<Kind>();
  RETURN_IF_ERROR(decompressor->Open(file));
  return decompressor;
}

}  // namespace

Result<std::unique_ptr<Decompressor>> OpenDecompressor(const Fd& file, std::string_view head) {
  return head.starts_with("\x1f\x8b") ? Open<Gzip>(file) : Open<LibraryFilters>(file);
}

}  // namespace bulkhead::helper
