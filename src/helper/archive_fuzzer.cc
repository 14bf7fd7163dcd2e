// Unpacks raw bytes, or a tar or zip built from the input, beside a canary. Aborts if anything
// outside the target changes or the tree is over a limit.
#include <fuzzer/FuzzedDataProvider.h>
#include <unistd.h>

#include <filesystem>

#include "base/ids.h"
#include "helper/archive_reader.h"
#include "helper/test_archives.h"
#include "helper/unpack.h"

namespace bulkhead::helper {
namespace {

constexpr wire::UnpackLimits kLimits = {.max_entries = 12,
                                        .max_depth = 4,
                                        .max_bytes = 4096,
                                        .max_expansion = 2,
                                        .expansion_allowance = 512};
constexpr size_t kMaxMembers = 16;

// Holds "outside/canary" and, during a run, "tree".
class Yard {
 public:
  Yard() : dir_(Dir::Create(path_).value()) {
    CHECK(PrepareToReadArchives());
    CHECK(dir_.MakeDirs("outside").value().WriteFile("canary", "alive"));
    untouched_ = DescribeOutside();
  }
  ~Yard() { std::filesystem::remove_all(path_); }

  const Dir& dir() const { return dir_; }
  std::string outside() const { return path_ + "/outside"; }

  void CheckUntouched() const {
    CHECK(dir_.List().value() == std::vector<std::string>({"outside", "tree"}));
    CHECK(dir_.OpenDir("outside").value().List().value().size() == 1);
    CHECK(dir_.ReadFile("outside/canary", 16) == "alive");
    CHECK(DescribeOutside() == untouched_);
  }

 private:
  std::string DescribeOutside() const {
    std::string text;
    for (const char* path : {"outside", "outside/canary"}) {
      const struct stat info = dir_.StatEntry(path).value();
      text += fmt::format("{} {} {} {}\n", info.st_mode, info.st_uid, info.st_nlink, info.st_mtime);
    }
    return text;
  }

  std::string path_ = std::filesystem::temp_directory_path() / ("bulkhead-fuzz-" + RandomName());
  Dir dir_;
  std::string untouched_;
};

// Few names, so that entries often meet. The ways out that it spells lead to the canary.
std::string PickPath(FuzzedDataProvider& input, const Yard& yard) {
  const std::string outside = yard.outside();
  std::string path = input.PickValueInArray({"a", "b", "./a", "../outside", outside.c_str(), "C:"});
  for (int more = input.ConsumeIntegralInRange(0, 4); more > 0; --more) {
    path += input.PickValueInArray({"/a", "/b", "/canary", "/", "/.", "\\a", "/._a", "/\x82"});
  }
  return path;
}

std::string PickContent(FuzzedDataProvider& input, bool is_link, const Yard& yard) {
  if (is_link) return PickPath(input, yard);
  return std::string(input.ConsumeIntegralInRange(0, 1500), 'x');
}

std::string BuildTar(FuzzedDataProvider& input, const Yard& yard) {
  std::vector<TarMember> members;
  while (input.remaining_bytes() > 0 && members.size() < kMaxMembers) {
    const char type = input.PickValueInArray({'0', '1', '2', '2', '3', '5', '6'});
    members.push_back({.name = PickPath(input, yard),
                       .content = type < '3' ? PickContent(input, type != '0', yard) : "",
                       .type = type,
                       .mode = input.PickValueInArray({0U, 0644U, 07777U}),
                       .owner = input.PickValueInArray({0U, 0U, 5U, 65536U}),
                       .pax = input.ConsumeBool() ? PaxRecord("path", PickPath(input, yard)) : ""});
  }
  return Tar(members);
}

std::string BuildZip(FuzzedDataProvider& input, const Yard& yard) {
  std::vector<ZipMember> members;
  while (input.remaining_bytes() > 0 && members.size() < kMaxMembers) {
    const auto mode = input.PickValueInArray<uint32_t>({0, S_IFREG | 0755, S_IFLNK, S_IFDIR});
    members.push_back({.name = PickPath(input, yard),
                       .content = PickContent(input, mode == S_IFLNK, yard),
                       .mode = mode,
                       .flags = input.PickValueInArray<uint16_t>({0, kZipUtf8}),
                       .unicode_name = input.ConsumeBool() ? PickPath(input, yard) : ""});
    if (input.ConsumeIntegralInRange(0, 7) == 7) members.back().declared_size = 1;
  }
  return Zip(members);
}

std::string BuildArchive(FuzzedDataProvider& input, const Yard& yard) {
  const int format = input.ConsumeIntegralInRange(0, 3);
  if (format == 0) return input.ConsumeRemainingBytesAsString();
  const bool damage = input.ConsumeIntegralInRange(0, 3) == 3;
  const auto offset = input.ConsumeIntegral<uint16_t>();
  const auto byte = input.ConsumeIntegral<char>();
  std::string archive = format == 1 ? BuildZip(input, yard) : BuildTar(input, yard);
  if (format == 3) archive = Compress(archive, byte % 2 == 0 ? "gzip" : "zstd");
  if (damage) archive[offset % archive.size()] = byte;
  return archive;
}

struct Totals {
  uint64_t entries = 0;
  uint64_t bytes = 0;
};

void Measure(const Dir& folder, uint32_t depth, Totals& totals) {
  const std::vector<std::string> names = folder.List().value();
  for (const std::string& name : names) {
    const struct stat info = folder.StatEntry(name).value();
    CHECK(depth <= kLimits.max_depth);
    CHECK(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode));
    ++totals.entries;
    if (S_ISREG(info.st_mode)) totals.bytes += info.st_size;
    if (S_ISDIR(info.st_mode)) Measure(folder.OpenDir(name).value(), depth + 1, totals);
  }
}

void Fuzz(FuzzedDataProvider input) {
  static const Yard yard;
  const bool as_root = input.ConsumeBool() && geteuid() == 0;
  const wire::TreeKind kind = as_root ? wire::TreeKind::kRoot : wire::TreeKind::kProject;
  const std::string archive = BuildArchive(input, yard);
  const Dir tree = yard.dir().MakeDirs("tree").value();

  const Result<> result = Unpack(FileHolding(archive), tree, {kind, kLimits});
  CHECK(result || result.error().code == Code::kInvalid || result.error().code == Code::kTooLarge);

  yard.CheckUntouched();
  Totals totals;
  Measure(tree, 1, totals);
  CHECK(totals.entries <= kLimits.max_entries && totals.bytes <= kLimits.max_bytes);
  CHECK(totals.bytes <= archive.size() * kLimits.max_expansion + kLimits.expansion_allowance);
  CHECK(yard.dir().RemoveTree("tree"));
}

}  // namespace
}  // namespace bulkhead::helper

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  bulkhead::helper::Fuzz(FuzzedDataProvider(data, size));
  return 0;
}
