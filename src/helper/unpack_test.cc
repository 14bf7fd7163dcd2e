#include "helper/unpack.h"

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>

#include <thread>

#include "base/testing.h"
#include "helper/archive_reader.h"
#include "helper/test_archives.h"

namespace bulkhead::helper {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using namespace std::string_literals;

constexpr uint64_t kMiB = 1024 * 1024;
constexpr const char* kComposed = "caf\xc3\xa9 menu";
constexpr const char* kDecomposed = "cafe\xcc\x81 menu";
constexpr std::array kFilters = {"gzip", "zstd", "xz", "bzip2"};

TarMember Folder(const std::string& name) { return {.name = name, .type = '5', .mode = 0755}; }
TarMember Symlink(const std::string& name, const std::string& to) { return {name, to, '2'}; }
TarMember HardLink(const std::string& name, const std::string& to) { return {name, to, '1'}; }

// "data" at offset 8192, in a file that is otherwise a hole.
TarMember Sparse(const std::string& name, uint64_t size) {
  return {.name = name,
          .content = "data",
          .pax = PaxRecord("GNU.sparse.size", std::to_string(size)) +
                 PaxRecord("GNU.sparse.numblocks", "1") + PaxRecord("GNU.sparse.map", "8192,4")};
}

// Bytes that do not compress.
std::string Noise(size_t size) {
  std::string bytes(size, '\0');
  uint32_t state = 1;
  for (char& byte : bytes) byte = static_cast<char>((state = state * 1664525 + 1013904223) >> 24);
  return bytes;
}

// The target is "tree". Beside it lies a canary that every test must leave alone.
class UnpackTest : public ::testing::Test {
 protected:
  UnpackTest() {
    Must(PrepareToReadArchives());
    temp.Write("outside/canary", "alive");
    canary_ = Must(temp.dir().StatEntry("outside/canary"));
  }

  void TearDown() override {
    EXPECT_THAT(Must(temp.dir().List()), ElementsAre("outside", "tree"));
    EXPECT_THAT(Names("../outside"), ElementsAre("canary"));
    EXPECT_EQ(temp.Read("outside/canary"), "alive");
    const struct stat now = Must(temp.dir().StatEntry("outside/canary"));
    EXPECT_EQ(std::tie(now.st_nlink, now.st_mode, now.st_uid, now.st_mtime),
              std::tie(canary_.st_nlink, canary_.st_mode, canary_.st_uid, canary_.st_mtime));
  }

  // "ok", or the error's code and message. Each call starts with an empty target.
  std::string Try(const std::string& bytes) const {
    Must(temp.dir().RemoveTree("tree"));
    const Dir tree = Must(temp.dir().MakeDirs("tree"));
    const mode_t mask = umask(077);
    const Result<> result = Unpack(FileHolding(bytes), tree, request);
    umask(mask);
    if (result) return "ok";
    return fmt::format("{}: {}", CodeName(result.error().code), result.error().message);
  }

  std::vector<std::string> Names(const std::string& path = ".") const {
    return Must(Must(temp.dir().OpenDir("tree/" + path)).List());
  }
  std::string Read(const std::string& path) const { return temp.Read("tree/" + path); }
  std::string Link(const std::string& path) const {
    return Must(temp.dir().ReadLink("tree/" + path));
  }
  struct stat Info(const std::string& path) const {
    return Must(temp.dir().StatEntry("tree/" + path));
  }
  mode_t Mode(const std::string& path) const { return Info(path).st_mode & ALLPERMS; }
  std::string Outside() const { return temp.path() + "/outside"; }

  TempDir temp;
  wire::UnpackRequest request{.limits = {.max_entries = 100,
                                         .max_depth = 8,
                                         .max_bytes = 16 * kMiB,
                                         .max_expansion = 10,
                                         .expansion_allowance = 16 * kMiB}};

 private:
  struct stat canary_{};
};

auto Invalid(const std::string& text) {
  return ::testing::AllOf(::testing::StartsWith("invalid: "), HasSubstr(text));
}
auto TooLarge(const std::string& text) {
  return ::testing::AllOf(::testing::StartsWith("too_large: "), HasSubstr(text));
}

TEST_F(UnpackTest, EveryFormatGivesTheSameProject) {
  const std::string long_name = "src/" + std::string(200, 'n');
  const std::string noise = Noise(200'000);
  const std::string tar = Tar({
      {.name = "src/", .type = '5', .mode = 01500},
      {.name = "src/run.sh", .content = "echo", .mode = 06700, .owner = 70000},
      {.name = "short", .content = noise, .mode = 0400, .pax = PaxRecord("path", long_name)},
      {.name = "implied/blank"},
      Folder("empty/"),
      Symlink("near", "src/run.sh"),
      Symlink("python", "/usr/bin/python3"),
  });
  std::vector archives = {tar, Repack(tar, "gnutar"), Repack(tar, "zip"),
                          Repack(tar, "zip", "zip64,compression=store")};
  for (const char* filter : kFilters) archives.push_back(Compress(tar, filter));
  for (const std::string& archive : archives) {
    SCOPED_TRACE(&archive - archives.data());
    ASSERT_EQ(Try(archive), "ok");
    EXPECT_THAT(Names(), ElementsAre("empty", "implied", "near", "python", "src"));
    EXPECT_TRUE(Read(long_name) == noise);
    EXPECT_EQ(Read("implied/blank"), "");
    EXPECT_EQ(Link("near"), "src/run.sh");
    EXPECT_EQ(Link("python"), "/usr/bin/python3");
    EXPECT_EQ(Mode(long_name), 0644);
    EXPECT_EQ(Info("src/run.sh").st_uid, geteuid());
    for (const char* path : {".", "src", "implied", "src/run.sh"}) EXPECT_EQ(Mode(path), 0755);
    for (const char* path : {"src", "src/run.sh", "near"})
      EXPECT_EQ(Info(path).st_mtime, kTestTime);
  }
}

TEST_F(UnpackTest, EmptyArchivesAreEmptyTrees) {
  for (const std::string& archive : {Tar({}), Compress(Tar({}), "gzip"), Zip({})}) {
    EXPECT_EQ(Try(archive), "ok");
    EXPECT_THAT(Names(), IsEmpty());
  }
}

TEST_F(UnpackTest, SparseFilesKeepTheirHoles) {
  ASSERT_EQ(Try(Tar({Sparse("disk", kMiB)})), "ok");
  EXPECT_TRUE(Read("disk") == std::string(kMiB, '\0').replace(8192, 4, "data"));
  EXPECT_LT(Info("disk").st_blocks * 512, kMiB / 2);
}

TEST_F(UnpackTest, TarNamesArriveByteForByte) {
  for (const std::string name : {kComposed, kDecomposed, "caf\xe9", "a\\b", "line\nbreak"}) {
    ASSERT_EQ(Try(Tar({{name, "plain"}})), "ok");
    EXPECT_THAT(Names(), ElementsAre(name));
    const std::string pax = PaxRecord("path", name) + PaxRecord("linkpath", name);
    ASSERT_EQ(Try(Tar({{.name = "x", .content = "x", .type = '2', .pax = pax}})), "ok");
    ASSERT_THAT(Names(), ElementsAre(name));
    EXPECT_EQ(Link(name), name);
  }
}

TEST_F(UnpackTest, ZipsFromWindowsArriveIntact) {
  ASSERT_EQ(Try(Zip({
                {"my data\\caf\x82 menu", "cp437"},
                {"vid\x82\\"},
                {"empty\\"},
                {"unflagged\\"s + kComposed, "utf-8"},
                {.name = "flagged/"s + kComposed, .content = "flag", .flags = kZipUtf8},
                {.name = "field\\??", .content = "field", .unicode_name = "field\\日本"},
            })),
            "ok");
  EXPECT_EQ(Read("my data/"s + kComposed), "cp437");
  EXPECT_EQ(Read("unflagged/"s + kComposed), "utf-8");
  EXPECT_EQ(Read("flagged/"s + kComposed), "flag");
  EXPECT_EQ(Read("field/日本"), "field");
  EXPECT_THAT(Names("vidé"), IsEmpty());
  EXPECT_THAT(Names("empty"), IsEmpty());
  EXPECT_EQ(Mode("field/日本"), 0644);
}

TEST_F(UnpackTest, ZipsFromMacosArriveIntactWithoutFinderData) {
  const std::string finder = "\x00\x05\x16\x07 finder"s;
  for (const uint16_t flags : {uint16_t{0}, kZipUtf8}) {
    ASSERT_EQ(Try(Zip({
                  {kDecomposed, "apart", S_IFREG | 0755, flags},
                  {kComposed, "joined", S_IFREG | 0644, flags},
                  {"link", kDecomposed, S_IFLNK | 0755, flags},
                  {"__MACOSX/", "", S_IFDIR | 0755},
                  {"__MACOSX/._link", finder, S_IFREG | 0644},
                  {"._link", finder, S_IFREG | 0644},
                  {"._notes", "a real file", S_IFREG | 0644},
              })),
              "ok");
    ASSERT_THAT(Names(), ElementsAre("._notes", kDecomposed, kComposed, "link"));
    EXPECT_EQ(Read(kDecomposed), "apart");
    EXPECT_EQ(Mode(kDecomposed), 0755);
    EXPECT_EQ(Link("link"), kDecomposed);
  }
}

TEST_F(UnpackTest, SaysWhatIsNotAnArchive) {
  EXPECT_THAT(Try(""), Invalid("the file is empty"));
  for (const std::string& bytes : {"a"s, Noise(5000), Compress(Noise(5000), "gzip")}) {
    EXPECT_THAT(Try(bytes), Invalid("is not a tar, "));
  }
  EXPECT_THAT(Try(Tar({}) + Tar({{"lost", "x"}})), Invalid("data after"));
  EXPECT_THAT(Try(Compress(Compress(Tar({}), "zstd"), "xz")), Invalid("more than once"));
  EXPECT_THAT(Try(Zip({{.name = "a", .content = "x", .flags = kZipEncrypted}})),
              Invalid("encrypted"));
}

TEST_F(UnpackTest, NoticesTruncationAnywhere) {
  const std::string tar = Tar({{"a", Noise(1024)}, {"b", Noise(200'000)}});
  for (const size_t size : {512, 700, 1536, 1600, 100'000}) {
    EXPECT_THAT(Try(tar.substr(0, size)), Invalid("truncated")) << size;
  }
  std::vector archives = {Repack(tar, "zip")};
  for (const char* filter : kFilters) archives.push_back(Compress(tar, filter));
  for (const std::string& archive : archives) {
    SCOPED_TRACE(&archive - archives.data());
    EXPECT_EQ(Try(archive), "ok");
    for (const size_t size : {size_t{40}, archive.size() / 2, archive.size() - 3}) {
      EXPECT_THAT(Try(archive.substr(0, size)), Invalid("truncated")) << size;
    }
  }
}

TEST_F(UnpackTest, NoticesAFlippedBit) {
  const std::string tar = Tar({{"a", Noise(200'000)}});
  const auto flipped = [](std::string archive) {
    archive[archive.size() / 2] ^= 1;
    return archive;
  };
  EXPECT_THAT(Try(flipped(Repack(tar, "zip"))), Invalid("does not match its checksum"));
  EXPECT_THAT(Try(flipped(Compress(tar, "gzip"))), Invalid("does not match its checksum"));
  EXPECT_THAT(Try(flipped(Compress(tar, "xz"))), Invalid("damaged"));
  std::string header = Tar({{"a", ""}, {"b", ""}});
  header[512] = 'c';
  EXPECT_THAT(Try(header), Invalid("damaged"));
}

TEST_F(UnpackTest, RefusesNamesThatPointOutside) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"../outside/canary", "'..'"},
      {"a/../../outside/new", "'..'"},
      {Outside() + "/canary", "absolute"},
      {"C:/outside", "Windows drive"},
  };
  for (const auto& [name, reason] : cases) {
    for (const std::string& archive : {Tar({{name, "x"}}), Zip({{name, "x"}})}) {
      const std::string outcome = Try(archive);
      EXPECT_THAT(outcome, Invalid(reason));
      EXPECT_THAT(outcome, HasSubstr("'" + name + "'"));
    }
  }
  EXPECT_THAT(Try(Zip({{"..\\outside\\canary", "x"}})), Invalid("'..'"));
  EXPECT_THAT(Try(Zip({{"c:\\x", "x"}})), Invalid("Windows drive"));
  EXPECT_THAT(Try(Tar({{".", "x"}})), Invalid("would replace the folder"));
  EXPECT_EQ(Try(Tar({{"./outside/canary", "x"}})), "ok");
}

TEST_F(UnpackTest, NeverWritesThroughASymlink) {
  for (const std::string& target : {Outside(), "../outside"s, "."s}) {
    EXPECT_EQ(Try(Tar({Symlink("way", target)})), "ok");
    EXPECT_THAT(Try(Tar({Symlink("way", target), {"way/canary", "x"}})),
                Invalid("'way/canary': the path leads through the symlink 'way'"));
    EXPECT_THAT(Try(Zip({{"way", target, S_IFLNK | 0777}, {"way/new/file", "x"}})),
                Invalid("through the symlink"));
  }
}

TEST_F(UnpackTest, HardLinksReachOnlyEarlierFiles) {
  ASSERT_EQ(Try(Tar({{"a", "x"}, HardLink("d/b", "./a"), HardLink("a", "a")})), "ok");
  EXPECT_EQ(Info("d/b").st_ino, Info("a").st_ino);
  EXPECT_THAT(Try(Tar({HardLink("b", "../outside/canary")})), Invalid("'b': it is a hard link"));
  EXPECT_THAT(Try(Tar({HardLink("b", Outside() + "/canary")})), Invalid("absolute"));
  EXPECT_THAT(Try(Tar({Symlink("way", Outside()), HardLink("b", "way/canary")})),
              Invalid("through the symlink"));
  EXPECT_THAT(Try(Tar({HardLink("b", "later"), {"later", "x"}})), Invalid("not an earlier file"));
  EXPECT_THAT(Try(Tar({Folder("d"), HardLink("b", "d")})), Invalid("not an earlier file"));
  ASSERT_EQ(Try(Tar({Symlink("s", Outside() + "/canary"), HardLink("b", "s")})), "ok");
  EXPECT_TRUE(S_ISLNK(Info("b").st_mode));
}

TEST_F(UnpackTest, ALaterEntryReplacesAnEarlierOne) {
  ASSERT_EQ(Try(Tar({
                {"twice", "the first"},
                HardLink("kept", "twice"),
                {"twice", "second"},
                Symlink("file", Outside() + "/canary"),
                {"file", "mine"},
                Symlink("folder", Outside()),
                Folder("folder"),
                {"folder/canary", "mine"},
                Folder("folder"),
                Folder("link"),
                Symlink("link", Outside()),
            })),
            "ok");
  EXPECT_EQ(Read("twice"), "second");
  EXPECT_EQ(Read("kept"), "the first");
  EXPECT_EQ(Read("file"), "mine");
  EXPECT_EQ(Read("folder/canary"), "mine");
  EXPECT_EQ(Link("link"), Outside());
  EXPECT_THAT(Try(Tar({{"a/b", "x"}, {"a", "x"}})), Invalid("a folder that has entries"));
  EXPECT_THAT(Try(Tar({{"a", "x"}, {"a/b", "x"}})), Invalid("'a' is not a folder"));
}

TEST_F(UnpackTest, AProjectHoldsNoSpecialFiles) {
  EXPECT_THAT(Try(Tar({{"tty", "", '3'}})), Invalid("'tty': it is a device node"));
  EXPECT_THAT(Try(Tar({{"sda", "", '4'}})), Invalid("'sda': it is a device node"));
  EXPECT_THAT(Try(Tar({{"pipe", "", '6'}})), Invalid("'pipe': it is a FIFO"));
  EXPECT_THAT(Try(Zip({{"sock", "", S_IFSOCK | 0600}})), Invalid("'sock': it is a socket"));
}

TEST_F(UnpackTest, LimitsEntriesWithImpliedFolders) {
  request.limits.max_entries = 3;
  EXPECT_EQ(Try(Tar({{"a/b/c", ""}})), "ok");
  EXPECT_THAT(Try(Tar({{"a/b/c/d", ""}})), TooLarge("limit of 3 entries"));
  EXPECT_THAT(Try(Tar({{"a", ""}, {"a", ""}, {"a", ""}, {"a", ""}})), TooLarge("3 entries"));
}

TEST_F(UnpackTest, LimitsDepth) {
  request.limits.max_depth = 2;
  EXPECT_EQ(Try(Tar({{"./a//b", ""}})), "ok");
  EXPECT_THAT(Try(Tar({{"a/b/c", ""}})), TooLarge("depth limit of 2"));
}

TEST_F(UnpackTest, LimitsApparentBytes) {
  request.limits.max_bytes = 10;
  EXPECT_EQ(Try(Tar({{"a", "12345"}, HardLink("b", "a")})), "ok");
  EXPECT_THAT(Try(Tar({{"a", "123456"}, HardLink("b", "a")})), TooLarge("size limit of 10 bytes"));
  EXPECT_THAT(Try(Tar({Sparse("disk", kMiB)})), TooLarge("size limit"));
}

TEST_F(UnpackTest, DoesNotTrustADeclaredSize) {
  request.limits.max_bytes = kMiB;
  EXPECT_EQ(Try(Zip({{"a", std::string(kMiB, 'a')}})), "ok");
  EXPECT_THAT(Try(Zip({{.name = "a", .content = std::string(4 * kMiB, 'a'), .declared_size = 1}})),
              TooLarge("size limit of 1 MiB"));
  EXPECT_LE(Info("a").st_size, kMiB);
}

TEST_F(UnpackTest, LimitsExpansionEvenInWhatIsNotWritten) {
  request.limits.expansion_allowance = 1000;
  const std::string tar = Tar({{"a", std::string(100'000, 'a')}});
  EXPECT_EQ(Try(tar), "ok");
  EXPECT_THAT(Try(Compress(tar, "gzip")), TooLarge("expansion limit of 10 times"));
  EXPECT_EQ(Try(Compress(Tar({}) + std::string(kMiB, '\0'), "zstd")), "ok");
  EXPECT_THAT(Try(Compress(Tar({}) + std::string(8 * kMiB, '\0'), "zstd")),
              TooLarge("expansion limit"));
}

TEST_F(UnpackTest, ReportsAFullDisk) {
  Must(temp.dir().MakeDirs("tree"));
  bool mounted = false;
  // The mount namespace is this thread's alone, and ends with it.
  std::thread([&] {
    const std::string path = temp.path() + "/tree";
    mounted = unshare(CLONE_NEWNS) == 0 &&
              mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
              mount("tmpfs", path.c_str(), "tmpfs", 0, "size=64k") == 0;
    if (!mounted) return;
    const Dir disk = Must(Dir::Open(path));
    EXPECT_TRUE(Unpack(FileHolding(Tar({{"a", "x"}})), Must(disk.MakeDirs("small")), request));
    const Result<> result =
        Unpack(FileHolding(Tar({{"a", Noise(kMiB)}})), Must(disk.MakeDirs("large")), request);
    EXPECT_TRUE(!result && result.error().code == Code::kNoSpace) << ErrorOf(result);
  }).join();
  if (!mounted) GTEST_SKIP() << "mounting a small tmpfs needs root";
}

class UnpackRootTest : public UnpackTest {
 protected:
  void SetUp() override {
    Must(temp.dir().MakeDirs("tree"));
    if (geteuid() != 0) GTEST_SKIP() << "setting owners needs root";
    request.kind = wire::TreeKind::kRoot;
  }
  std::string Look(const std::string& path) const {
    return fmt::format("{}:{} {:o}", Info(path).st_uid, Info(path).st_gid, Mode(path));
  }
};

TEST_F(UnpackRootTest, KeepsOwnersModesAndTimesButNoSpecialFiles) {
  ASSERT_EQ(Try(Tar({
                {.name = "./", .type = '5', .mode = 0751},
                {.name = "/tmp/", .type = '5', .mode = 01777},
                {.name = "/tmp/su", .content = "x", .mode = 06755, .owner = 65535},
                {.name = "link", .content = Outside() + "/canary", .type = '2', .owner = 7},
                HardLink("same", "/tmp/su"),
                {"null", "", '3'},
                {"pipe", "", '6'},
            })),
            "ok");
  EXPECT_THAT(Names(), ElementsAre("link", "same", "tmp"));
  EXPECT_EQ(Look("."), "0:0 751");
  EXPECT_EQ(Look("tmp"), "0:0 1777");
  EXPECT_EQ(Look("same"), "65535:65534 6755");
  EXPECT_EQ(Look("link"), "7:6 777");
  EXPECT_EQ(Info("tmp").st_mtime, kTestTime);
  EXPECT_THAT(Try(Tar({{.name = "a", .owner = 65536}})), Invalid("'a': its owner is 65536:65535"));
}

TEST_F(UnpackRootTest, FollowsSymlinkedParentsAsThoughItWereTheRoot) {
  ASSERT_EQ(Try(Tar({
                Symlink("bin", "usr/bin"),
                {"bin/sh", "shell"},
                Symlink("usr/sbin", "/usr/../bin"),
                Folder("usr/sbin/helpers"),
                HardLink("usr/sbin/dash", "bin/sh"),
                Symlink("up", "../../outside"),
                {"up/canary", "relative"},
                Symlink("way", Outside()),
                {"way/canary", "absolute"},
            })),
            "ok");
  EXPECT_THAT(Names("usr/bin"), ElementsAre("dash", "helpers", "sh"));
  EXPECT_EQ(Mode("usr/bin/helpers"), 0755);
  EXPECT_EQ(Read("outside/canary"), "relative");
  EXPECT_EQ(Read(Outside() + "/canary"), "absolute");
  EXPECT_THAT(Try(Tar({{"../outside/canary", "x"}})), Invalid("'..'"));
  EXPECT_THAT(Try(Tar({Symlink("way", Outside()), HardLink("b", "way/canary")})),
              Invalid("no earlier entry"));
}

TEST_F(UnpackRootTest, SymlinksDodgeNoLimit) {
  EXPECT_THAT(Try(Tar({Symlink("a", "a"), {"a/b", ""}})), Invalid("too many symlinks"));
  EXPECT_EQ(Try(Tar({Symlink("a", "1/2/3/4/5/6/7"), {"a/b", ""}})), "ok");
  EXPECT_THAT(Try(Tar({Symlink("a", "1/2/3/4/5/6/7"), {"a/b/c", ""}})), TooLarge("depth"));
}

}  // namespace
}  // namespace bulkhead::helper
