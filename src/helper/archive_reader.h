// The entries of a tar or a zip, one after another. It writes nothing.
#pragma once

#include <optional>
#include <string_view>

#include "base/fd.h"
#include "helper/archive_library.h"
#include "helper/budget.h"
#include "helper/entry.h"
#include "helper/tar_stream.h"

namespace bulkhead::helper {

// Sets the process's locale and time zone for reading, and loads all that they need from the disk.
Result<> PrepareToReadArchives();

class ArchiveReader {
 public:
  struct Block {
    std::string_view bytes;  // Valid until the next call.
    uint64_t offset = 0;     // A sparse file's blocks leave gaps.
  };

  // Both must outlive the reader. The file's position is the reader's to move.
  Result<> Open(const Fd& file, const Budget& budget);
  // For a tar that is already being decompressed.
  Result<> Open(std::unique_ptr<Decompressor> source, const Budget& budget);
  bool is_zip() const { return !tar_; }

  // Nothing at the end, once the archive has proved whole.
  Result<std::optional<Entry>> NextEntry();
  // The content of the last entry. Nothing at its end, once its checksum has matched.
  Result<std::optional<Block>> NextBlock();
  // How long a tar must be to hold the last entry, without its padding.
  uint64_t least_tar_bytes() const { return least_tar_bytes_; }

 private:
  Result<> OpenZip(const Fd& file, std::string_view head);
  Result<> OpenTar(std::unique_ptr<Decompressor> source, const Budget& budget);
  Failure LastFailure() const;

  std::optional<TarStream> tar_;
  uint64_t least_tar_bytes_ = 0;
  ArchiveHandle parser_ = NewArchiveHandle();
};

}  // namespace bulkhead::helper
