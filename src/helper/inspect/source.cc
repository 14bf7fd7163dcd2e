#include "helper/inspect/source.h"

#include <array>

#include "base/dir.h"
#include "base/escape.h"
#include "helper/archive_reader.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kPieceBytes = 64 * 1024;

// One entry's bytes, with a sparse file's holes as zeros.
class Member {
 public:
  Member(helper::ArchiveReader& reader, helper::Budget& budget, uint64_t declared_size)
      : reader_(reader), budget_(budget), size_(declared_size) {}

  Result<std::string_view> Next() {
    static constexpr std::array<char, kPieceBytes> kZeros{};
    while (block_.bytes.empty() && !ended_) RETURN_IF_ERROR(Fetch());
    const uint64_t data = ended_ ? size_ : block_.offset;
    const std::string_view piece =
        position_ < data ? std::string_view(kZeros.data(), std::min(data - position_, kPieceBytes))
                         : std::exchange(block_.bytes, {});
    position_ += piece.size();
    return piece;
  }

  Result<> Finish() {
    while (!ended_) RETURN_IF_ERROR(Fetch());
    return {};
  }

 private:
  Result<> Fetch() {
    ASSIGN_OR_RETURN(const std::optional<helper::ArchiveReader::Block> block, reader_.NextBlock());
    ended_ = !block;
    block_ = block.value_or(helper::ArchiveReader::Block());
    const uint64_t end = block_.offset + block_.bytes.size();
    return end > size_ ? budget_.AddBytes(end - std::exchange(size_, end)) : Result<>();
  }

  helper::ArchiveReader& reader_;
  helper::Budget& budget_;
  uint64_t size_;
  uint64_t position_ = 0;
  helper::ArchiveReader::Block block_;
  bool ended_ = false;
};

Result<> WalkArchive(const Fd& file, helper::Budget budget, const Visitor& visit) {
  helper::ArchiveReader reader;
  RETURN_IF_ERROR(reader.Open(file, budget));
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Entry> entry, reader.NextEntry());
    if (!entry) return {};
    RETURN_IF_ERROR(budget.AddEntry());
    RETURN_IF_ERROR(budget.AddBytes(entry->size));
    Member member(reader, budget, entry->size);
    ASSIGN_OR_RETURN(const bool more, visit(*entry, [&] { return member.Next(); }));
    // Even the last one wanted, so that no answer rests on bytes that fail their checksum.
    RETURN_IF_ERROR(member.Finish());
    if (!more) return {};
  }
}

// A stored input holds only files, folders and symlinks, and is within the limits.
Result<bool> WalkFolder(const Dir& folder, const std::string& prefix, const Visitor& visit) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, folder.List());
  std::string buffer;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const struct stat info, folder.StatEntry(name));
    Entry entry{.name = prefix + name, .attributes = {.mode = info.st_mode & ALLPERMS}};
    if (S_ISDIR(info.st_mode)) {
      entry.type = EntryType::kFolder;
    } else if (S_ISLNK(info.st_mode)) {
      entry.type = EntryType::kSymlink;
      ASSIGN_OR_RETURN(entry.link_target, folder.ReadLink(name));
    } else {
      entry.size = static_cast<uint64_t>(info.st_size);
    }
    Fd file;
    const Content content = [&]() -> Result<std::string_view> {
      if (!file) {
        ASSIGN_OR_RETURN(file, folder.OpenBeneath(name, O_RDONLY | O_NONBLOCK));
      }
      buffer.resize(kPieceBytes);
      ASSIGN_OR_RETURN(const size_t got, ReadSome(file, buffer));
      return std::string_view(buffer.data(), got);
    };
    ASSIGN_OR_RETURN(bool more, visit(entry, content));
    if (more && entry.type == EntryType::kFolder) {
      ASSIGN_OR_RETURN(const Dir inner, folder.OpenDir(name));
      ASSIGN_OR_RETURN(more, WalkFolder(inner, entry.name + "/", visit));
    }
    if (!more) return false;
  }
  return true;
}

}  // namespace

Content ContentOf(std::string_view bytes) {
  return [bytes]() mutable -> Result<std::string_view> { return std::exchange(bytes, {}); };
}

Result<Source> OpenSource(const Fd& file, const wire::UnpackLimits& limits) {
  ASSIGN_OR_RETURN(const struct stat info, Stat(file));
  if (!S_ISDIR(info.st_mode)) {
    const helper::Budget budget(limits, static_cast<uint64_t>(info.st_size));
    return [&file, budget](const Visitor& visit) { return WalkArchive(file, budget, visit); };
  }
  return [&file](const Visitor& visit) -> Result<> {
    ASSIGN_OR_RETURN(Fd top, file.Duplicate());
    RETURN_IF_ERROR(WalkFolder(Dir(std::move(top)), "", visit));
    return {};
  };
}

}  // namespace bulkhead::inspect
