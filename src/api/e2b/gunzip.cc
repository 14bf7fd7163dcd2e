#include "api/e2b/gunzip.h"

namespace bulkhead::api::e2b {
namespace {

constexpr size_t kPieceBytes = 64 * 1024;
constexpr int kGzipOnly = 16 + MAX_WBITS;

}  // namespace

// Should this fail, so does each inflate.
Gunzip::Gunzip() : output_(kPieceBytes, '\0') { inflateInit2(&stream_, kGzipOnly); }

Gunzip::~Gunzip() { inflateEnd(&stream_); }

void Gunzip::Feed(std::string_view bytes) {
  stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_.avail_in = static_cast<uInt>(bytes.size());
}

Result<std::string_view> Gunzip::Next() {
  stream_.next_out = reinterpret_cast<Bytef*>(output_.data());
  stream_.avail_out = kPieceBytes;
  do {
    if (complete_ && stream_.avail_in == 0) break;
    if (complete_) inflateReset(&stream_);
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      return Fail(Code::kInvalid, "the body is not valid gzip");
    }
    complete_ = status == Z_STREAM_END;
  } while (stream_.avail_in > 0 && stream_.avail_out > 0);
  return std::string_view(output_).substr(0, kPieceBytes - stream_.avail_out);
}

}  // namespace bulkhead::api::e2b
