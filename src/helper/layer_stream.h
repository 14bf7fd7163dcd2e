// A layer's tar, read once: decompressed, and digested both before and after that.
#pragma once

#include <memory>
#include <string>

#include "helper/decompressor.h"
#include "helper/image_files.h"
#include "oci/digest.h"

namespace bulkhead::helper {

// The bytes as they are stored.
class BlobReader final : public Decompressor {
 public:
  explicit BlobReader(Extent extent) : extent_(std::move(extent)) {}

  Result<size_t> Read(std::span<char> buffer) override;
  // The first few bytes, wherever the reading is.
  Result<std::string> Head() const;
  // Reads whatever is left.
  Result<std::string> FinalDigest();

 private:
  Extent extent_;
  uint64_t position_ = 0;
  oci::Digester digester_;
};

// Gzip, zstd, xz or plain, by its first bytes: media types are often wrong.
class LayerStream final : public Decompressor {
 public:
  // `blob` must outlive it.
  static Result<std::unique_ptr<LayerStream>> Open(BlobReader& blob);

  // Some tools leave out a tar's last padding and its end marker, so zeros follow the real bytes.
  // The digests prove that nothing was lost on the way.
  Result<size_t> Read(std::span<char> buffer) override;
  // Of the real bytes read so far.
  uint64_t size() const { return size_; }
  bool ended() const { return ended_; }
  // Once it has been read to its end.
  Result<std::string> FinalDigest();

 private:
  explicit LayerStream(BlobReader& blob) : blob_(blob) {}

  BlobReader& blob_;
  std::unique_ptr<Decompressor> decompressor_;  // Null for a plain tar.
  oci::Digester digester_;
  uint64_t size_ = 0;
  bool ended_ = false;
  size_t zeros_left_ = 3 * 512;
};

}  // namespace bulkhead::helper
