#include "helper/archive_reader.h"

#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cstdlib>
#include <ctime>

#include "helper/entry_name.h"

namespace bulkhead::helper {
namespace {

constexpr std::string_view kZipMagic = "PK\x03\x04";
constexpr std::string_view kEmptyZipMagic = "PK\x05\x06";

// libarchive composes accents (NFC) in names that are marked as UTF-8, which renames files and can
// merge two into one. No option stops that. But a handle keeps one converter for each pair of
// character sets, and the one that it makes for converting *to* UTF-8 does not compose. In a UTF-8
// locale both directions are the same pair, so we have that one made first.
void KeepNamesUncomposed(const ArchiveHandle& parser) {
  archive_entry* entry = archive_entry_new2(parser.get());
  CHECK(entry != nullptr);
  archive_entry_copy_pathname(entry, "a");
  archive_entry_pathname_utf8(entry);
  archive_entry_free(entry);
}

// A tar's name that is not UTF-8 is handed over as it was stored, and ACLs are not restored.
bool IsHarmlessWarning(std::string_view complaint) {
  return complaint.contains("be converted") || complaint.contains("SCHILY.acl");
}

EntryType TypeOf(archive_entry* header) {
  if (archive_entry_hardlink(header)) return EntryType::kHardLink;
  switch (archive_entry_filetype(header)) {
    case AE_IFDIR:
      return EntryType::kFolder;
    case AE_IFLNK:
      return EntryType::kSymlink;
    case AE_IFCHR:
    case AE_IFBLK:
      return EntryType::kDevice;
    case AE_IFIFO:
      return EntryType::kFifo;
    case AE_IFSOCK:
      return EntryType::kSocket;
    default:
      return EntryType::kFile;
  }
}

Result<Entry> Describe(archive_entry* header, bool is_zip) {
  if (archive_entry_is_encrypted(header)) return Encrypted();
  const char* name = archive_entry_pathname(header);
  if (!name || !*name) return Fail(Code::kInvalid, "the archive has an entry with no valid name");
  Entry entry{
      .type = TypeOf(header),
      .name = is_zip ? DecodeZipName(name) : name,
      .size = static_cast<uint64_t>(std::max<int64_t>(archive_entry_size(header), 0)),
      .attributes = {.mode = archive_entry_perm(header) & ALLPERMS,
                     .uid = archive_entry_uid(header),
                     .gid = archive_entry_gid(header),
                     .modified = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)}}};
  const char* target = entry.type == EntryType::kHardLink ? archive_entry_hardlink(header)
                                                          : archive_entry_symlink(header);
  if (target) entry.link_target = target;
  if (entry.type == EntryType::kFile && entry.name.ends_with('/')) entry.type = EntryType::kFolder;
  return entry;
}

}  // namespace

Result<> PrepareToReadArchives() {
  // The C library loads its converter at the first use, not with the locale.
  wchar_t wide = 0;
  if (!setlocale(LC_CTYPE, "C.UTF-8") || mbtowc(&wide, "é", 2) != 2) {
    return Fail(Code::kUnavailable, "cannot unpack archives: this machine has no C.UTF-8 locale");
  }
  // A zip's times have no zone. Without TZ, every entry would look for /etc/localtime.
  RETURN_IF_ERROR(Checked(setenv("TZ", "UTC0", 1), "cannot set the time zone"));
  tzset();
  return {};
}

Result<> ArchiveReader::Open(const Fd& file, const Budget& budget) {
  std::array<char, kZipMagic.size()> start{};
  ASSIGN_OR_RETURN(const size_t got, ReadAt(file, start, 0));
  if (got == 0) return Fail(Code::kInvalid, "the file is empty, so it is not an archive");
  const std::string_view head(start.data(), got);
  KeepNamesUncomposed(parser_);
  if (head == kZipMagic || head == kEmptyZipMagic) return OpenZip(file, head);
  ASSIGN_OR_RETURN(std::unique_ptr<Decompressor> source, OpenDecompressor(file, head));
  return OpenTar(std::move(source), budget);
}

Result<> ArchiveReader::Open(std::unique_ptr<Decompressor> source, const Budget& budget) {
  KeepNamesUncomposed(parser_);
  return OpenTar(std::move(source), budget);
}

Result<> ArchiveReader::OpenZip(const Fd& file, std::string_view head) {
  // Only the central directory has modes and links, but its reader overlooks an empty zip.
  if (head == kEmptyZipMagic) {
    archive_read_support_format_zip_streamable(parser_.get());
  } else {
    archive_read_support_format_zip_seekable(parser_.get());
  }
  Result<> opened = OpenArchive(parser_, file.get());
  // It began as a zip, so what was not recognised is the directory at its end.
  if (!opened && opened.error().code == Code::kInvalid) return Truncated();
  return opened;
}

Result<> ArchiveReader::OpenTar(std::unique_ptr<Decompressor> source, const Budget& budget) {
  archive_read_support_format_tar(parser_.get());
  if (tar_.emplace(std::move(source), budget).Feed(parser_) != ARCHIVE_OK) return LastFailure();
  return {};
}

Result<std::optional<Entry>> ArchiveReader::NextEntry() {
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(parser_.get(), &header);
  if (status == ARCHIVE_EOF) {
    if (tar_) RETURN_IF_ERROR(tar_->Finish(parser_));
    return std::nullopt;
  }
  if (status != ARCHIVE_OK && (status != ARCHIVE_WARN || !IsHarmlessWarning(Complaint(parser_)))) {
    return LastFailure();
  }
  const int64_t stored = archive_entry_sparse_count(header) > 0 ? 0 : archive_entry_size(header);
  least_tar_bytes_ = static_cast<uint64_t>(archive_filter_bytes(parser_.get(), 0)) +
                     static_cast<uint64_t>(std::max<int64_t>(stored, 0));
  return Describe(header, is_zip());
}

Result<std::optional<ArchiveReader::Block>> ArchiveReader::NextBlock() {
  const void* bytes = nullptr;
  size_t size = 0;
  int64_t offset = 0;
  const int status = archive_read_data_block(parser_.get(), &bytes, &size, &offset);
  if (status == ARCHIVE_EOF) return std::nullopt;
  // A wrong CRC is only a warning to some versions.
  if (status != ARCHIVE_OK || offset < 0) return LastFailure();
  return Block{{static_cast<const char*>(bytes), size}, static_cast<uint64_t>(offset)};
}

Failure ArchiveReader::LastFailure() const {
  if (tar_ && tar_->error()) return Failure(*tar_->error());
  return Explain(Complaint(parser_));
}

}  // namespace bulkhead::helper
