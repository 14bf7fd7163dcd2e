#include "helper/layer_stream.h"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "helper/archive_library.h"

namespace bulkhead::helper {
namespace {

constexpr size_t kBufferBytes = 256 * 1024;

Failure CutShort() { return Fail(Code::kInvalid, "it is truncated"); }

// ISA-L, which inflates several times as fast as zlib. That is most of an import's time.
class Gunzip final : public Decompressor {
 public:
  explicit Gunzip(BlobReader& source) : source_(source) { Restart(); }

  Result<size_t> Read(std::span<char> buffer) override {
    state_.next_out = reinterpret_cast<uint8_t*>(buffer.data());
    state_.avail_out = static_cast<uint32_t>(buffer.size());
    while (state_.avail_out > 0) {
      RETURN_IF_ERROR(TopUp());
      if (state_.block_state == ISAL_BLOCK_FINISH) {
        // Several gzip streams in a row are one.
        if (state_.avail_in == 0) break;
        Restart();
      }
      const auto before = std::pair(state_.avail_in, state_.avail_out);
      if (isal_inflate(&state_) != ISAL_DECOMP_OK) {
        return Fail(Code::kInvalid, "its gzip data is damaged");
      }
      const bool stuck = before == std::pair(state_.avail_in, state_.avail_out);
      if (stuck && state_.block_state != ISAL_BLOCK_FINISH) return CutShort();
    }
    return buffer.size() - state_.avail_out;
  }

 private:
  // ISA-L wants a stream's header in one piece, and that may have 64 KiB of extras.
  static constexpr uint32_t kLeastInput = 80 * 1024;

  void Restart() {
    isal_inflate_reset(&state_);
    state_.crc_flag = ISAL_GZIP;
  }

  Result<> TopUp() {
    if (drained_ || state_.avail_in >= kLeastInput) return {};
    if (state_.avail_in > 0) std::memmove(input_.data(), state_.next_in, state_.avail_in);
    ASSIGN_OR_RETURN(const size_t got, source_.Read(std::span(input_).subspan(state_.avail_in)));
    drained_ = got == 0;
    state_.next_in = reinterpret_cast<uint8_t*>(input_.data());
    state_.avail_in += static_cast<uint32_t>(got);
    return {};
  }

  BlobReader& source_;
  std::vector<char> input_ = std::vector<char>(2 * kBufferBytes);
  inflate_state state_{};
  bool drained_ = false;
};

class LibraryFilter final : public Decompressor {
 public:
  explicit LibraryFilter(BlobReader& source) : source_(source) {}

  // Naming the one filter keeps libarchive from stacking several.
  Result<> Open(int filter) {
    archive_read_support_format_raw(handle_.get());
    archive_read_support_format_empty(handle_.get());
    archive_entry* entry = nullptr;
    if (archive_read_append_filter(handle_.get(), filter) != ARCHIVE_OK ||
        archive_read_open(handle_.get(), this, nullptr, OnRead, nullptr) != ARCHIVE_OK) {
      return LastFailure();
    }
    const int status = archive_read_next_header(handle_.get(), &entry);
    empty_ = status == ARCHIVE_EOF;
    if (status != ARCHIVE_OK && !empty_) return LastFailure();
    return {};
  }

  Result<size_t> Read(std::span<char> buffer) override {
    const ssize_t got = empty_ ? 0 : archive_read_data(handle_.get(), buffer.data(), buffer.size());
    if (got < 0) return LastFailure();
    return static_cast<size_t>(got);
  }

 private:
  static la_ssize_t OnRead(archive* /*handle*/, void* opaque, const void** block) {
    auto& self = *static_cast<LibraryFilter*>(opaque);
    const Result<size_t> got = self.source_.Read(self.input_);
    if (!got) self.error_ = got.error();
    *block = self.input_.data();
    return got ? static_cast<la_ssize_t>(*got) : ARCHIVE_FATAL;
  }

  Failure LastFailure() const { return error_ ? Failure(*error_) : Explain(Complaint(handle_)); }

  BlobReader& source_;
  std::vector<char> input_ = std::vector<char>(kBufferBytes);
  std::optional<Error> error_;
  bool empty_ = false;
  ArchiveHandle handle_ = NewArchiveHandle();
};

std::optional<int> FilterFor(std::string_view head) {
  // The second is a frame that zstd skips.
  const bool zstd = head.starts_with("\x28\xb5\x2f\xfd") ||
                    (head.size() >= 4 && head[0] >> 4 == 5 && head.substr(1, 3) == "\x2a\x4d\x18");
  if (zstd) return ARCHIVE_FILTER_ZSTD;
  if (head.starts_with("\3757zXZ")) return ARCHIVE_FILTER_XZ;
  return std::nullopt;
}

}  // namespace

Result<size_t> BlobReader::Read(std::span<char> buffer) {
  buffer = buffer.first(std::min<uint64_t>(buffer.size(), extent_.size - position_));
  ASSIGN_OR_RETURN(const size_t got, ReadAt(extent_.file, buffer, extent_.offset + position_));
  if (got < buffer.size()) return CutShort();
  digester_.Update({buffer.data(), got});
  position_ += got;
  return got;
}

Result<std::string> BlobReader::Head() const {
  std::string head(std::min<uint64_t>(extent_.size, 8), '\0');
  RETURN_IF_ERROR(ReadAt(extent_.file, head, extent_.offset));
  return head;
}

Result<std::string> BlobReader::FinalDigest() {
  std::vector<char> buffer(std::min<uint64_t>(extent_.size - position_, kBufferBytes));
  while (position_ < extent_.size) RETURN_IF_ERROR(Read(buffer));
  return digester_.Digest();
}

Result<std::unique_ptr<LayerStream>> LayerStream::Open(BlobReader& blob) {
  std::unique_ptr<LayerStream> stream(new LayerStream(blob));
  ASSIGN_OR_RETURN(const std::string head, blob.Head());
  if (head.starts_with("\x1f\x8b")) {
    stream->decompressor_ = std::make_unique<Gunzip>(blob);
  } else if (const std::optional<int> filter = FilterFor(head)) {
    auto decompressor = std::make_unique<LibraryFilter>(blob);
    RETURN_IF_ERROR(decompressor->Open(*filter));
    stream->decompressor_ = std::move(decompressor);
  }
  return stream;
}

Result<size_t> LayerStream::Read(std::span<char> buffer) {
  if (!ended_) {
    ASSIGN_OR_RETURN(const size_t got,
                     decompressor_ ? decompressor_->Read(buffer) : blob_.Read(buffer));
    if (decompressor_) digester_.Update({buffer.data(), got});
    size_ += got;
    if (got > 0) return got;
    ended_ = true;
  }
  const size_t zeros = std::min(zeros_left_, buffer.size());
  std::ranges::fill(buffer.first(zeros), '\0');
  zeros_left_ -= zeros;
  return zeros;
}

Result<std::string> LayerStream::FinalDigest() {
  if (decompressor_) return digester_.Digest();
  return blob_.FinalDigest();
}

}  // namespace bulkhead::helper
