#include "gate/input/snapshot.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <set>

#include "base/testing.h"

namespace bulkhead {
namespace {

using enum DigestCovers;
using testing::ElementsAre;

const std::atomic<bool> kGoOn = false;

TreeDigest Digest(const TempDir& tree, const std::vector<std::string>& globs = {},
                  DigestCovers covers = kExecutableBits) {
  return Must(DigestTree(tree.dir(), covers, globs, kGoOn));
}

TEST(DigestTreeTest, TellsSimilarTreesApart) {
  const std::array<TempDir, 11> trees;
  trees[1].Write("a", "");
  trees[2].Write("a", "b");
  trees[3].Write("a", "c");
  trees[4].Write("a", "b", 0755);
  trees[5].Write("ab", "");
  trees[6].Symlink("a", "b");
  trees[7].Symlink("a", "c");
  Must(trees[8].dir().MakeDirs("a"));
  trees[9].Write("a", "100000 0 0 1 0\nb");
  trees[10].Write("a", "");
  trees[10].Write("b", "");
  std::set<std::string> digests;
  for (const TempDir& tree : trees) digests.insert(Digest(tree).sha256);
  EXPECT_EQ(digests.size(), trees.size());
}

TEST(DigestTreeTest, IgnoresTimesAndForInputsOtherModeBits) {
  const TempDir one;
  const TempDir other;
  one.Write("src/a", "text", 0644);
  other.Write("src/a", "text", 0644);
  const std::array<timespec, 2> long_ago{};
  ASSERT_EQ(utimensat(other.dir().get(), "src/a", long_ago.data(), 0), 0);
  EXPECT_EQ(Digest(one, {}, kModesAndOwners).sha256, Digest(other, {}, kModesAndOwners).sha256);
  ASSERT_EQ(fchmodat(other.dir().get(), "src/a", 0400, 0), 0);
  EXPECT_NE(Digest(one, {}, kModesAndOwners).sha256, Digest(other, {}, kModesAndOwners).sha256);
  EXPECT_EQ(Digest(one).sha256, Digest(other).sha256);
  EXPECT_EQ(Digest(one).bytes, 4U);
  EXPECT_EQ(Digest(one).entries, 2U);
}

TEST(DigestTreeTest, OwnersCountForImagesAndSurviveLinking) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can change owners";
  const TempDir tree;
  const TempDir linked;
  tree.Write("home/a", "");
  const std::string as_image = Digest(tree, {}, kModesAndOwners).sha256;
  const std::string as_input = Digest(tree).sha256;
  ASSERT_EQ(fchownat(tree.dir().get(), "home", 1000, 1000, 0), 0);
  EXPECT_NE(Digest(tree, {}, kModesAndOwners).sha256, as_image);
  EXPECT_EQ(Digest(tree).sha256, as_input);

  ASSERT_EQ(fchown(tree.dir().get(), 1000, 1000), 0);
  Must(LinkSelection(tree.dir(), {}, linked.dir(), kGoOn));
  EXPECT_EQ(Must(linked.dir().StatEntry("home")).st_gid, 1000U);
  EXPECT_EQ(Must(Stat(linked.dir().fd())).st_uid, 1000U);
}

TEST(DigestTreeTest, RefusesASpecialFile) {
  const TempDir tree;
  tree.Write("a", "");
  EXPECT_TRUE(DigestTree(tree.dir(), kExecutableBits, {}, kGoOn));
  ASSERT_EQ(mkfifoat(tree.dir().get(), "pipe", 0600), 0);
  EXPECT_THAT(ErrorOf(DigestTree(tree.dir(), kExecutableBits, {}, kGoOn)),
              testing::HasSubstr("'pipe' is not a file"));
}

TEST(SelectionTest, TheDigestFollowsSelectedFilesOnly) {
  const TempDir tree;
  const std::vector<std::string> globs{"*.toml", "absent", "app/*.toml"};
  tree.Write("app/p.toml", "1");
  const TreeDigest before = Digest(tree, globs);
  EXPECT_THAT(before.unmatched_globs, ElementsAre("absent"));
  tree.Write("app/deep/code.py", "x");
  tree.Write("docs/page", "x");
  EXPECT_EQ(Digest(tree, globs).sha256, before.sha256);
  tree.Write("app/p.toml", "2");
  EXPECT_NE(Digest(tree, globs).sha256, before.sha256);
}

TEST(SelectionTest, LinksExactlyWhatWasDigested) {
  const TempDir tree;
  const TempDir linked;
  const TempDir outside;
  for (const char* file : {"a/b/no", "a/c/p.toml", "a/d/no", "a/q.toml", "vendor/x/y", "z/no"}) {
    tree.Write(file, file);
  }
  outside.Write("canary", "");
  tree.Symlink("link.toml", outside.path() + "/canary");
  ASSERT_EQ(fchmodat(tree.dir().get(), "a", 0750, 0), 0);
  const std::vector<std::string> globs{"*.toml", "vendor/"};

  Must(LinkSelection(tree.dir(), globs, linked.dir(), kGoOn));
  EXPECT_EQ(Digest(linked, {}, kModesAndOwners).sha256,
            Digest(tree, globs, kModesAndOwners).sha256);
  EXPECT_THAT(Must(linked.dir().List()), ElementsAre("a", "link.toml", "vendor"));
  EXPECT_THAT(Must(Must(linked.dir().OpenDir("a")).List()), ElementsAre("c", "q.toml"));
  EXPECT_EQ(Must(linked.dir().StatEntry("vendor/x/y")).st_nlink, 2U);
  EXPECT_EQ(Must(outside.dir().StatEntry("canary")).st_nlink, 1U);
}

}  // namespace
}  // namespace bulkhead
