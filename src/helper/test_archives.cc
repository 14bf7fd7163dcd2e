#include "helper/test_archives.h"

#include <archive_entry.h>
#include <sys/mman.h>
#include <zlib.h>

#include <array>
#include <functional>

#include "helper/archive_library.h"

namespace bulkhead::helper {
namespace {

constexpr size_t kTarBlock = 512;

std::string TarRecord(const TarMember& member) {
  const bool is_link = member.type == '1' || member.type == '2';
  std::string record(kTarBlock, '\0');
  const auto put = [&](size_t offset, std::string_view text) {
    text.substr(0, 100).copy(&record[offset], 100);
  };
  put(0, member.name);
  put(100, fmt::format("{:07o} {:07o} {:07o} {:011o} {:011o}         {}", member.mode, member.owner,
                       member.owner == 0 ? 0 : member.owner - 1,
                       is_link ? 0 : member.content.size(), kTestTime, member.type));
  if (is_link) put(157, member.content);
  put(257, "ustar");
  put(263, "00");
  unsigned sum = 0;
  for (const unsigned char byte : record) sum += byte;
  put(148, fmt::format("{:06o}", sum));
  if (!is_link) record += member.content;
  record.resize((record.size() + kTarBlock - 1) / kTarBlock * kTarBlock);
  return record;
}

std::string LittleEndian(uint64_t value, size_t width) {
  std::string bytes;
  for (; width > 0; --width, value >>= 8) bytes += static_cast<char>(value);
  return bytes;
}
std::string U16(uint64_t value) { return LittleEndian(value, 2); }
std::string U32(uint64_t value) { return LittleEndian(value, 4); }

const Bytef* Bytes(const std::string& text) { return reinterpret_cast<const Bytef*>(text.data()); }
std::string Crc(const std::string& text) { return U32(crc32_z(0, Bytes(text), text.size())); }

std::string Deflate(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  CHECK(compress(reinterpret_cast<Bytef*>(packed.data()), &size, Bytes(text), text.size()) == Z_OK);
  return packed.substr(2, size - 6);  // Without zlib's header and checksum.
}

// `choose` picks the format and the filter, and `fill` writes the entries.
std::string Written(const std::function<void(archive*)>& choose,
                    const std::function<void(archive*)>& fill) {
  const Fd file = FileHolding("");
  archive* writer = archive_write_new();
  choose(writer);
  CHECK(archive_write_open_fd(writer, file.get()) == ARCHIVE_OK);
  fill(writer);
  CHECK(archive_write_free(writer) == ARCHIVE_OK);
  CHECK(lseek(file.get(), 0, SEEK_SET) == 0);
  return ReadAll(file, SIZE_MAX).value();
}

}  // namespace

std::string PaxRecord(const std::string& key, const std::string& value) {
  const std::string body = fmt::format(" {}={}\n", key, value);
  size_t length = body.size();
  while (length != body.size() + std::to_string(length).size()) ++length;
  return std::to_string(length) + body;
}

std::string Tar(const std::vector<TarMember>& members) {
  std::string tar;
  for (const TarMember& member : members) {
    if (!member.pax.empty()) tar += TarRecord({.name = "pax", .content = member.pax, .type = 'x'});
    tar += TarRecord(member);
  }
  return tar.append(2 * kTarBlock, '\0');
}

std::string Zip(const std::vector<ZipMember>& members) {
  constexpr uint16_t kVersion = 20;
  constexpr uint16_t kMadeOnUnix = 3 << 8;
  constexpr uint16_t kDeflated = 8;
  constexpr uint32_t kDosTestTime = 0x512d6354;
  std::string zip;
  std::string directory;
  for (const ZipMember& member : members) {
    const std::string packed = Deflate(member.content);
    std::string extra;
    if (!member.unicode_name.empty()) {
      extra = "up" + U16(5 + member.unicode_name.size()) + "\x01" + Crc(member.name);
      extra += member.unicode_name;
    }
    const std::string shared = U16(kVersion) + U16(member.flags) + U16(kDeflated) +
                               U32(kDosTestTime) + Crc(member.content) + U32(packed.size()) +
                               U32(member.declared_size.value_or(member.content.size())) +
                               U16(member.name.size()) + U16(extra.size());
    directory += fmt::format(
        "PK\x01\x02{}{}{}{}{}{}{}", U16(kVersion | (member.mode == 0 ? 0 : kMadeOnUnix)), shared,
        LittleEndian(0, 6), U32(member.mode << 16), U32(zip.size()), member.name, extra);
    zip += fmt::format("PK\x03\x04{}{}{}{}", shared, member.name, extra, packed);
  }
  return zip + directory + "PK\x05\x06" + U32(0) + U16(members.size()) + U16(members.size()) +
         U32(directory.size()) + U32(zip.size()) + U16(0);
}

std::string Compress(const std::string& bytes, const char* filter) {
  const auto choose = [&](archive* writer) {
    CHECK(archive_write_set_format_raw(writer) == ARCHIVE_OK);
    CHECK(archive_write_add_filter_by_name(writer, filter) == ARCHIVE_OK);
  };
  return Written(choose, [&](archive* writer) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    CHECK(archive_write_header(writer, entry) == ARCHIVE_OK);
    CHECK(archive_write_data(writer, bytes.data(), bytes.size()) >= 0);
    archive_entry_free(entry);
  });
}

std::string Repack(const std::string& tar, const char* format, const char* options) {
  const ArchiveHandle reader = NewArchiveHandle();
  archive_read_support_format_tar(reader.get());
  CHECK(archive_read_open_memory(reader.get(), tar.data(), tar.size()) == ARCHIVE_OK);
  const auto choose = [&](archive* writer) {
    CHECK(archive_write_set_format_by_name(writer, format) == ARCHIVE_OK);
    CHECK(archive_write_set_options(writer, options) == ARCHIVE_OK);
  };
  return Written(choose, [&](archive* writer) {
    std::array<char, 4096> buffer{};
    for (archive_entry* entry = nullptr;
         archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK;) {
      CHECK(archive_write_header(writer, entry) == ARCHIVE_OK);
      while (const ssize_t got = archive_read_data(reader.get(), buffer.data(), buffer.size())) {
        CHECK(got > 0 && archive_write_data(writer, buffer.data(), got) == got);
      }
    }
  });
}

Fd FileHolding(std::string_view bytes) {
  Fd file(memfd_create("archive", MFD_CLOEXEC));
  CHECK(file && WriteAll(file, bytes));
  return file;
}

}  // namespace bulkhead::helper
