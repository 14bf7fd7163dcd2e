// Feeds decompressed bytes to libarchive's tar parser, and makes the checks that it leaves out.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "helper/archive_library.h"
#include "helper/budget.h"
#include "helper/decompressor.h"

namespace bulkhead::helper {

class TarStream {
 public:
  TarStream(std::unique_ptr<Decompressor> source, const Budget& budget);
  TarStream(const TarStream&) = delete;
  TarStream& operator=(const TarStream&) = delete;

  // Opens `parser` on this stream, and returns libarchive's status.
  int Feed(const ArchiveHandle& parser);
  // Why the stream broke off, if it did. The parser's own complaint is then only a symptom.
  const std::optional<Error>& error() const { return error_; }
  // Once the parser has no more entries: refuses a tar with no end marker, or data after it.
  Result<> Finish(const ArchiveHandle& parser);

 private:
  static la_ssize_t OnRead(archive* parser, void* self, const void** block);
  Result<size_t> Fill();

  std::unique_ptr<Decompressor> source_;
  const Budget& budget_;
  std::vector<char> buffer_;
  uint64_t total_ = 0;
  uint64_t data_end_ = 0;  // Only zeros have come after this offset.
  bool ended_ = false;
  std::optional<Error> error_;
};

}  // namespace bulkhead::helper
