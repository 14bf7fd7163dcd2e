// Archives for the tests and the fuzzer, written byte by byte so that they can say anything.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace bulkhead::helper {

constexpr int64_t kTestTime = 1'600'000'000;

struct TarMember {
  std::string name;
  std::string content;  // Of a link, its target.
  char type = '0';      // 1 hard link, 2 symlink, 3 and 4 devices, 5 folder, 6 FIFO.
  uint32_t mode = 0644;
  uint32_t owner = 0;  // The uid. The gid is one less, or 0.
  std::string pax;     // Records from PaxRecord, for a header in front of this one.
};

std::string PaxRecord(const std::string& key, const std::string& value);
std::string Tar(const std::vector<TarMember>& members);

constexpr uint16_t kZipEncrypted = 1;
constexpr uint16_t kZipUtf8 = 1 << 11;

struct ZipMember {
  std::string name;
  std::string content;
  uint32_t mode = 0;  // With its type. 0 means a zip from Windows.
  uint16_t flags = 0;
  std::string unicode_name;  // For a Unicode path field.
  std::optional<uint32_t> declared_size;
};

// Members are deflated.
std::string Zip(const std::vector<ZipMember>& members);

// These two use libarchive's writer and its names: "gzip", "zstd", "xz" or "bzip2"; "gnutar",
// "pax" or "zip". Repack takes a tar.
std::string Compress(const std::string& bytes, const char* filter);
std::string Repack(const std::string& tar, const char* format, const char* options = "");

Fd FileHolding(std::string_view bytes);

}  // namespace bulkhead::helper
