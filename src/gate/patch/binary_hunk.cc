#include "gate/patch/binary_hunk.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

namespace bulkhead {
namespace {

constexpr uint64_t kBlockBytes = 4096;
// Of one instruction in a delta.
constexpr uint64_t kMaxInsert = 0x7f;
constexpr uint64_t kMaxCopy = 0xffffff;
constexpr uint64_t kCopyInstructionBytes = 8;

// Deflates, and writes lines of base 85 that each begin with their length.
class Encoder {
 public:
  explicit Encoder(PatchFile& out) : out_(out) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() { deflateEnd(&stream_); }

  Result<> Begin(std::string_view kind, uint64_t size) {
    if (deflateInit(&stream_, Z_BEST_SPEED) != Z_OK) return Fail(Code::kInternal, "zlib failed");
    return out_.Append(fmt::format("GIT binary patch\n{} {}\n", kind, size));
  }

  Result<> Add(std::string_view bytes) { return Deflate(bytes, Z_NO_FLUSH); }

  Result<> End() {
    RETURN_IF_ERROR(Deflate({}, Z_FINISH));
    return out_.Append("\n");
  }

 private:
  static constexpr size_t kLineBytes = 52;

  Result<> Deflate(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 16 * 1024> buffer;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream_.avail_out = buffer.size();
      if (deflate(&stream_, flush) == Z_STREAM_ERROR) return Fail(Code::kInternal, "zlib failed");
      pending_.append(buffer.data(), buffer.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
    std::string_view rest = pending_;
    while (rest.size() >= (flush == Z_FINISH ? 1 : kLineBytes)) {
      RETURN_IF_ERROR(out_.Append(Line(rest.substr(0, kLineBytes))));
      rest.remove_prefix(std::min(rest.size(), kLineBytes));
    }
    pending_.erase(0, pending_.size() - rest.size());
    return {};
  }

  static std::string Line(std::string_view bytes) {
    constexpr std::string_view kDigits =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    std::string line(2 + (bytes.size() + 3) / 4 * 5, '\n');
    line[0] = kDigits[9 + bytes.size()];  // From A for 1 to z for 52.
    for (size_t group = 0; group * 4 < bytes.size(); ++group) {
      uint32_t word = 0;
      for (size_t n = group * 4; n < group * 4 + 4; ++n) {
        word = word << 8 | (n < bytes.size() ? static_cast<unsigned char>(bytes[n]) : 0U);
      }
      for (size_t place = 5; place > 0; --place, word /= 85) {
        line[group * 5 + place] = kDigits[word % 85];
      }
    }
    return line;
  }

  PatchFile& out_;
  z_stream stream_{};
  std::string pending_;
};

// A run of the new content: copied from `offset` in the old, or else taken from there in the new.
struct Run {
  bool copied = false;
  uint64_t offset = 0;
  uint64_t length = 0;
};

Result<uint64_t> CommonEnd(const Blob& before, const Blob& after) {
  const uint64_t most = std::min(before.size(), after.size());
  uint64_t common = 0;
  while (common < most) {
    const uint64_t length = std::min(most - common, Blob::kPieceBytes);
    ASSIGN_OR_RETURN(const std::string left, before.Read(before.size() - common - length, length));
    ASSIGN_OR_RETURN(const std::string right, after.Read(after.size() - common - length, length));
    const auto differs = std::mismatch(left.rbegin(), left.rend(), right.rbegin()).first;
    common += static_cast<uint64_t>(differs - left.rbegin());
    if (differs != left.rend()) break;
  }
  return common;
}

Result<std::vector<Run>> FindRuns(const Blob& before, const Blob& after) {
  // A delta's offsets have 32 bits.
  if (before.size() > UINT32_MAX) return std::vector{Run{false, 0, after.size()}};
  std::vector<Run> runs;
  const auto add = [&](const Run& run) {
    if (!runs.empty() && runs.back().copied == run.copied &&
        runs.back().offset + runs.back().length == run.offset) {
      runs.back().length += run.length;
    } else if (run.length > 0) {
      runs.push_back(run);
    }
  };
  ASSIGN_OR_RETURN(const uint64_t end, CommonEnd(before, after));
  const uint64_t overlap = std::min(before.size(), after.size()) - end;
  for (uint64_t offset = 0; offset < overlap; offset += Blob::kPieceBytes) {
    const uint64_t length = std::min(overlap - offset, Blob::kPieceBytes);
    ASSIGN_OR_RETURN(const std::string left, before.Read(offset, length));
    ASSIGN_OR_RETURN(const std::string right, after.Read(offset, length));
    for (uint64_t at = 0; at < length; at += kBlockBytes) {
      const uint64_t size = std::min(length - at, kBlockBytes);
      add({left.compare(at, size, right, at, size) == 0, offset + at, size});
    }
  }
  add({false, overlap, after.size() - end - overlap});
  add({true, before.size() - end, end});
  return runs;
}

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

Result<> AddCopy(const Run& run, Encoder& encoder) {
  for (uint64_t done = 0; done < run.length; done += kMaxCopy) {
    // Every bit set: four bytes of offset and three of length follow.
    std::string instruction = "\xff";
    const uint64_t operands = (run.offset + done) | std::min(run.length - done, kMaxCopy) << 32;
    for (int shift = 0; shift < 56; shift += 8) instruction += static_cast<char>(operands >> shift);
    RETURN_IF_ERROR(encoder.Add(instruction));
  }
  return {};
}

Result<> AddInsert(const Run& run, const Blob& after, Encoder& encoder) {
  // Whole instructions, so that their number is known beforehand.
  constexpr uint64_t kBatch = 2048 * kMaxInsert;
  for (uint64_t done = 0; done < run.length; done += kBatch) {
    ASSIGN_OR_RETURN(const std::string bytes,
                     after.Read(run.offset + done, std::min(run.length - done, kBatch)));
    std::string instructions;
    for (size_t at = 0; at < bytes.size(); at += kMaxInsert) {
      const std::string_view part = std::string_view(bytes).substr(at, kMaxInsert);
      instructions += static_cast<char>(part.size());
      instructions += part;
    }
    RETURN_IF_ERROR(encoder.Add(instructions));
  }
  return {};
}

uint64_t EncodedSize(const Run& run) {
  return run.copied ? (run.length + kMaxCopy - 1) / kMaxCopy * kCopyInstructionBytes
                    : (run.length + kMaxInsert - 1) / kMaxInsert + run.length;
}

}  // namespace

Result<> AppendBinaryHunk(const Blob& before, const Blob& after, PatchFile& out) {
  ASSIGN_OR_RETURN(const std::vector<Run> runs, FindRuns(before, after));
  const std::string sizes = Varint(before.size()) + Varint(after.size());
  uint64_t delta_bytes = sizes.size();
  for (const Run& run : runs) delta_bytes += EncodedSize(run);
  RETURN_IF_ERROR(out.Reserve(std::min(delta_bytes, after.size())));

  Encoder encoder(out);
  if (after.size() <= delta_bytes) {
    RETURN_IF_ERROR(encoder.Begin("literal", after.size()));
    RETURN_IF_ERROR(
        after.Stream(0, after.size(), [&](std::string_view piece) { return encoder.Add(piece); }));
    return encoder.End();
  }
  RETURN_IF_ERROR(encoder.Begin("delta", delta_bytes));
  RETURN_IF_ERROR(encoder.Add(sizes));
  for (const Run& run : runs) {
    RETURN_IF_ERROR(run.copied ? AddCopy(run, encoder) : AddInsert(run, after, encoder));
  }
  return encoder.End();
}

}  // namespace bulkhead
