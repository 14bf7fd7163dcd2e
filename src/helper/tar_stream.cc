#include "helper/tar_stream.h"

#include <utility>

namespace bulkhead::helper {

TarStream::TarStream(std::unique_ptr<Decompressor> source, const Budget& budget)
    : source_(std::move(source)), budget_(budget), buffer_(64 * 1024) {}

int TarStream::Feed(const ArchiveHandle& parser) {
  return archive_read_open(parser.get(), this, nullptr, OnRead, nullptr);
}

la_ssize_t TarStream::OnRead(archive* /*parser*/, void* self, const void** block) {
  auto& stream = *static_cast<TarStream*>(self);
  const Result<size_t> got = stream.Fill();
  if (!got) {
    stream.error_ = got.error();
    return ARCHIVE_FATAL;
  }
  *block = stream.buffer_.data();
  return static_cast<la_ssize_t>(*got);
}

Result<size_t> TarStream::Fill() {
  if (error_) return Failure(*error_);
  ASSIGN_OR_RETURN(const size_t got, source_->Read(buffer_));
  const size_t last = std::string_view(buffer_.data(), got).find_last_not_of('\0');
  if (last != std::string_view::npos) data_end_ = total_ + last + 1;
  total_ += got;
  ended_ = got == 0;
  RETURN_IF_ERROR(budget_.CheckStream(total_));
  return got;
}

Result<> TarStream::Finish(const ArchiveHandle& parser) {
  const int64_t parsed = archive_filter_bytes(parser.get(), 0);
  // A tar that was cut between two entries would otherwise pass for a whole one.
  if (parsed == archive_read_header_position(parser.get())) return Truncated();
  while (!ended_) RETURN_IF_ERROR(Fill());
  if (std::cmp_greater(data_end_, parsed)) {
    return Fail(Code::kInvalid,
                "the file has data after a tar's end marker, so it is not one whole archive");
  }
  return {};
}

}  // namespace bulkhead::helper
