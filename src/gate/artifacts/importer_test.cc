#include "gate/artifacts/importer.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "base/testing.h"
#include "model/units.h"
#include "store/digest.h"

namespace bulkhead {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string Repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::vector<std::string> Paths(const ImportedOutput& imported) {
  std::vector<std::string> paths(imported.artifacts.size());
  std::ranges::transform(imported.artifacts, paths.begin(), &Artifact::path);
  return paths;
}

std::vector<std::string> Rejections(const ImportedOutput& imported) {
  std::vector<std::string> lines(imported.rejected.size());
  std::ranges::transform(imported.rejected, lines.begin(), [](const RejectedEntry& entry) {
    return entry.path + " " + entry.reason;
  });
  return lines;
}

class ImporterTest : public testing::Test {
 protected:
  Result<ImportedOutput> Import() {
    Must(state.dir().RemoveTree("blobs"));
    return ImportOutput(request, [this] { return state.dir().MakeDirs("blobs"); }, cancelled);
  }

  void ExpectTooLarge(const char* words) {
    const Result<ImportedOutput> imported = Import();
    ASSERT_FALSE(imported);
    EXPECT_EQ(imported.error().code, Code::kTooLarge);
    EXPECT_THAT(imported.error().message, HasSubstr(words));
    EXPECT_FALSE(state.Has("blobs"));
  }

  void Link(const std::string& from, const std::string& to) const {
    ASSERT_EQ(linkat(output.dir().get(), from.c_str(), output.dir().get(), to.c_str(), 0), 0);
  }

  TempDir output;
  TempDir scratch;
  TempDir state;
  ImportRequest request{&output.dir(), &scratch.dir(), {}, 64 * kMiB, 100};
  std::atomic<bool> cancelled = false;
};

TEST_F(ImporterTest, StoresEachContentOnceUnderItsDigest) {
  output.Write("a/x", "same", 04755);
  output.Write("a.txt", "same");
  output.Write("line\nbreak", "");
  const ImportedOutput imported = Must(Import());
  EXPECT_THAT(Paths(imported), ElementsAre("a.txt", "a/x", "line\nbreak"));
  EXPECT_EQ(imported.artifacts[1].sha256, Sha256Hex("same"));
  EXPECT_EQ(imported.artifacts[1].size, 4U);
  EXPECT_THAT(Must(Must(state.dir().OpenDir("blobs")).List()),
              testing::UnorderedElementsAre(Sha256Hex("same"), Sha256Hex("")));
  const std::string blob = "blobs/" + Sha256Hex("same");
  EXPECT_EQ(state.Read(blob), "same");
  EXPECT_EQ(Must(state.dir().StatEntry(blob)).st_mode & ALLPERMS, 0600U);
}

TEST_F(ImporterTest, NothingToPublishTouchesNoDisk) {
  output.Symlink("empty/link", "x");
  scratch.Write("unasked", "x");
  EXPECT_THAT(Paths(Must(Import())), IsEmpty());
  EXPECT_FALSE(state.Has("blobs"));
}

TEST_F(ImporterTest, KeepsZerosSparse) {
  const std::string content = "a" + std::string(2 * kMiB, '\0') + "b" + std::string(kMiB, '\0');
  output.Write("holes", content);
  const std::string blob = "blobs/" + Must(Import()).artifacts.at(0).sha256;
  EXPECT_EQ(blob, "blobs/" + Sha256Hex(content));
  EXPECT_TRUE(state.Read(blob) == content);
  EXPECT_LT(Must(state.dir().StatEntry(blob)).st_blocks * S_BLKSIZE, 256 * 1024);
}

TEST_F(ImporterTest, SymlinksLeaveACanaryOutsideUnreadAndUntouched) {
  const TempDir outside;
  outside.Write("canary", "secret");
  const struct stat before = Must(outside.dir().StatEntry("canary"));
  output.Write("report", "fine");
  output.Symlink("file", outside.path() + "/canary");
  output.Symlink("folder", outside.path());
  scratch.Symlink("logs", outside.path());
  request.collect = {"logs/*", "canary"};

  const ImportedOutput imported = Must(Import());
  EXPECT_THAT(Paths(imported), ElementsAre("report"));
  EXPECT_THAT(Rejections(imported), ElementsAre("file symlink", "folder symlink"));
  EXPECT_FALSE(state.Has("blobs/" + Sha256Hex("secret")));
  const struct stat after = Must(outside.dir().StatEntry("canary"));
  EXPECT_EQ(after.st_ctim.tv_nsec, before.st_ctim.tv_nsec);
  EXPECT_EQ(after.st_mode, before.st_mode);
  EXPECT_EQ(outside.Read("canary"), "secret");
}

TEST_F(ImporterTest, RejectsSpecialFilesAndPublishesTheirSiblings) {
  output.Write("ok", "x");
  output.Write("bad\xff/inside", "x");
  ASSERT_EQ(mknodat(output.dir().get(), "pipe", S_IFIFO | 0600, 0), 0);
  ASSERT_EQ(mknodat(output.dir().get(), "sock", S_IFSOCK | 0600, 0), 0);
  ASSERT_EQ(mknodat(output.dir().get(), "dev", S_IFCHR | 0600, 0), 0);
  const ImportedOutput imported = Must(Import());
  EXPECT_THAT(Paths(imported), ElementsAre("ok"));
  EXPECT_THAT(Rejections(imported),
              ElementsAre("bad\\xff invalid_name", "dev device", "pipe fifo", "sock socket"));
}

TEST_F(ImporterTest, RejectsPathsJustPastTheLimits) {
  const std::string deep = Repeated("d/", kMaxArtifactDepth - 1);
  const std::string wide = Repeated(std::string(254, 'w') + "/", 4);
  for (const std::string& file : {deep + "f", deep + "g/h/i", wide + "1234", wide + "12345"}) {
    output.Write(file, "x");
  }
  const ImportedOutput imported = Must(Import());
  EXPECT_THAT(Paths(imported), ElementsAre(deep + "f", wide + "1234"));
  EXPECT_THAT(Rejections(imported),
              ElementsAre(deep + "g/h too_deep", wide + "12345 name_too_long"));
}

TEST_F(ImporterTest, RootReadsWhateverTheModes) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can read a file of mode 000";
  output.Write("locked/file", "x", 0);
  ASSERT_EQ(fchmodat(output.dir().get(), "locked", 0, 0), 0);
  EXPECT_THAT(Paths(Must(Import())), ElementsAre("locked/file"));
}

TEST_F(ImporterTest, CountsEachHardLinkAndApparentSizes) {
  output.Write("a", "12345");
  Link("a", "b");
  request.max_output = 10;
  EXPECT_TRUE(Import());
  request.max_output = 9;
  ExpectTooLarge("--max-output");

  request.max_output = kMiB;
  ASSERT_EQ(ftruncate(Must(output.dir().OpenBeneath("a", O_WRONLY)).get(), kTiB), 0);
  ExpectTooLarge("--max-output");
}

TEST_F(ImporterTest, CountsRejectedAndCollectedEntries) {
  output.Write("folder/file", "x");
  output.Symlink("link", "x");
  scratch.Write("a.log", "x");
  scratch.Write("unasked", "x");
  request.collect = {"*.log"};
  request.max_files = 3;
  EXPECT_TRUE(Import());
  request.max_files = 2;
  ExpectTooLarge("--max-files 2");
}

TEST_F(ImporterTest, BoundsEmptyFolders) {
  request.max_files = 0;
  for (int i = 0; i < 10'000; ++i) {
    ASSERT_EQ(mkdirat(output.dir().get(), std::to_string(i).c_str(), 0700), 0);
  }
  EXPECT_TRUE(Import());
  Must(output.dir().MakeDirs("one more"));
  ExpectTooLarge("files and folders");
}

TEST_F(ImporterTest, BoundsTheTextOfPaths) {
  request.max_files = 5000;
  const std::string folder = Repeated(std::string(250, 'w') + "/", 4);
  output.Symlink(folder + "link", "x");
  const auto add_links = [&](int first, int last) {
    for (int i = first; i < last; ++i) Link(folder + "link", folder + std::to_string(i));
  };
  add_links(0, 1000);
  EXPECT_TRUE(Import());
  add_links(1000, 1100);
  ExpectTooLarge("paths add up");
}

TEST_F(ImporterTest, CollectsFromScratchAndLetsOutputWin) {
  for (const char* file : {"same.log", "folder.log/x", "file"}) output.Write(file, "output");
  for (const char* file :
       {"same.log", "folder.log", "file/x.log", "sub/a.log", "dist/b", "sub/dist/c", "unasked"}) {
    scratch.Write(file, "scratch");
  }
  scratch.Symlink("unasked-link", "x");
  scratch.Write(Repeated("d/", 300) + "unasked", "");
  request.collect = {"*.log", "/scratch/dist"};
  const ImportedOutput imported = Must(Import());
  EXPECT_THAT(Paths(imported),
              ElementsAre("dist/b", "file", "folder.log/x", "same.log", "sub/a.log"));
  EXPECT_EQ(imported.artifacts[3].sha256, Sha256Hex("output"));
  EXPECT_THAT(Rejections(imported),
              ElementsAre("file/x.log duplicate", "folder.log duplicate", "same.log duplicate"));
}

TEST_F(ImporterTest, CollectsAllOfScratchByItsName) {
  scratch.Write("top", "x");
  scratch.Write("sub/inner", "x");
  for (const char* glob : {"/scratch", "/scratch/"}) {
    request.collect = {glob};
    EXPECT_THAT(Paths(Must(Import())), ElementsAre("sub/inner", "top"));
  }
}

TEST_F(ImporterTest, StopsWhenCancelled) {
  output.Write("a", "x");
  EXPECT_TRUE(Import());
  cancelled = true;
  EXPECT_EQ(Import().error().code, Code::kCancelled);
}

}  // namespace
}  // namespace bulkhead
