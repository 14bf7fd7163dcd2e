#include "cli/tar_writer.h"

#include <algorithm>
#include <array>

#include "base/escape.h"

namespace bulkhead::cli {
namespace {

constexpr size_t kBlock = 512;
constexpr size_t kPieceBytes = 64 * 1024;

struct Place {
  size_t offset;
  size_t size;
};
constexpr Place kName{0, 100};
constexpr Place kMode{100, 8};
constexpr Place kUid{108, 8};
constexpr Place kGid{116, 8};
constexpr Place kSize{124, 12};
constexpr Place kMtime{136, 12};
constexpr Place kChecksum{148, 8};
constexpr Place kType{156, 1};
constexpr Place kLinkName{157, 100};
constexpr Place kMagic{257, 6};
constexpr Place kVersion{263, 2};

std::string Padding(uint64_t size) { return std::string(-size % kBlock, '\0'); }

// One ustar block, and pax records for the values that do not fit it.
class Header {
 public:
  Header(const TarEntry& entry, char type) {
    PutName(kName, "path", entry.path);
    PutName(kLinkName, "linkpath", entry.link_target);
    PutNumber(kMode, "mode", entry.mode);
    PutNumber(kUid, "uid", entry.uid);
    PutNumber(kGid, "gid", entry.gid);
    PutNumber(kSize, "size", static_cast<int64_t>(entry.size));
    PutNumber(kMtime, "mtime", entry.mtime);
    Put(kType, {&type, 1});
    Put(kMagic, "ustar");
    Put(kVersion, "00");
    Put(kChecksum, "        ");
    unsigned sum = 0;
    for (const unsigned char byte : block_) sum += byte;
    Put(kChecksum, fmt::format("{:06o}{}", sum, '\0'));
  }

  std::string Bytes() const {
    if (records_.empty()) return block_;
    // Without this record a reader converts names from UTF-8, and may normalise or refuse them.
    const bool ascii = std::ranges::all_of(records_, [](unsigned char byte) { return byte < 128; });
    const std::string records = (ascii ? "" : Record("hdrcharset", "BINARY")) + records_;
    const Header extension({.path = "PaxHeader", .mode = 0644, .size = records.size()}, 'x');
    return extension.block_ + records + Padding(records.size()) + block_;
  }

 private:
  // A record starts with its own length, which counts the digits that state it.
  static std::string Record(std::string_view key, std::string_view value) {
    const std::string rest = fmt::format(" {}={}\n", key, value);
    size_t length = rest.size();
    while (length != rest.size() + std::to_string(length).size()) ++length;
    return std::to_string(length) + rest;
  }

  void Put(Place place, std::string_view text) { text.copy(&block_[place.offset], place.size); }

  void PutName(Place place, std::string_view key, std::string_view name) {
    if (name.size() > place.size) records_ += Record(key, name);
    Put(place, name);
  }

  void PutNumber(Place place, std::string_view key, int64_t number) {
    const size_t digits = place.size - 1;
    const bool fits = number >= 0 && number < int64_t{1} << (3 * digits);
    if (!fits) records_ += Record(key, std::to_string(number));
    Put(place, fmt::format("{:0{}o}", fits ? number : 0, digits));
  }

  std::string block_ = std::string(kBlock, '\0');
  std::string records_;
};

}  // namespace

Result<> TarWriter::Append(std::string_view bytes) {
  pending_ += bytes;
  if (pending_.size() < kPieceBytes) return {};
  RETURN_IF_ERROR(sink_(pending_));
  pending_.clear();
  return {};
}

Result<> TarWriter::Add(const TarEntry& entry) {
  return Append(Header(entry, std::to_underlying(entry.type)).Bytes());
}

Result<> TarWriter::AddFile(const TarEntry& entry, const Fd& file) {
  RETURN_IF_ERROR(Add(entry));
  RETURN_IF_ERROR(CopyExactly(file, entry.path, entry.size,
                              [this](std::string_view piece) { return Append(piece); }));
  return Append(Padding(entry.size));
}

Result<> TarWriter::Finish() { return sink_(pending_.append(2 * kBlock, '\0')); }

Result<> CopyExactly(const Fd& file, std::string_view path, uint64_t size, const Sink& sink) {
  std::array<char, kPieceBytes> buffer;
  while (true) {
    const Result<size_t> got = ReadSome(file, buffer);
    if (!got) return Within(Quoted(path), got.error());
    if (*got > size || (*got == 0 && size > 0)) {
      return Fail(Code::kConflict,
                  "{} changed size while it was being read; try again once it is "
                  "no longer being written",
                  Quoted(path));
    }
    if (*got == 0) return {};
    RETURN_IF_ERROR(sink({buffer.data(), *got}));
    size -= *got;
  }
}

}  // namespace bulkhead::cli
