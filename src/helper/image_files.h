// The files of an OCI layout or a Docker archive.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/dir.h"

namespace bulkhead::helper {

// A run of bytes in a file.
struct Extent {
  Fd file;
  uint64_t offset = 0;
  uint64_t size = 0;
};

class ImageFiles {
 public:
  virtual ~ImageFiles() = default;

  // Follows links among the files. A missing one is kInvalid.
  virtual Result<Extent> Open(const std::string& path) const = 0;
  // Refuses more than oci::kMaxDocumentBytes.
  Result<std::string> Read(const std::string& path) const;
};

// Both look inside a folder that is alone at the top.

// Reads only the headers of an uncompressed tar, so that its layers need no copy. Null for any
// other archive, a damaged one, or one with more entries than an image's has. The file must
// outlive the result.
std::unique_ptr<ImageFiles> IndexPlainTar(const Fd& archive_file);

Result<std::unique_ptr<ImageFiles>> FilesOfTree(const Dir& tree);

}  // namespace bulkhead::helper
