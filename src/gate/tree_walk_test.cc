#include "gate/tree_walk.h"

#include <gmock/gmock.h>

#include "base/testing.h"
#include "gate/regular_file.h"

namespace bulkhead {
namespace {

using testing::HasSubstr;

class TreeWalkTest : public testing::Test {
 protected:
  Result<std::string> Trace(uint64_t max_entries = UINT64_MAX) {
    std::string trace;
    const auto visit = [&](const TreeEntry& entry) -> Result<Descend> {
      trace += fmt::format("{}:{} ", entry.depth, entry.path);
      if (entry.name == "cancel") cancelled = true;
      return entry.name == "skip" ? Descend::kNo : Descend::kYes;
    };
    const auto leave = [&](const TreeEntry& folder) -> Result<> {
      trace += fmt::format("-{} ", folder.path);
      return {};
    };
    RETURN_IF_ERROR(WalkTree(tree.dir(), {visit, leave, max_entries, "too many"}, cancelled));
    return trace;
  }

  TempDir tree;
  std::atomic<bool> cancelled = false;
};

TEST_F(TreeWalkTest, GoesInOrderAndNeverThroughASymlink) {
  for (const char* file : {"z", "b/y", "b/x", "skip/hidden"}) tree.Write(file, "");
  tree.Symlink("a", "b");
  EXPECT_EQ(Must(Trace()), "1:a 1:b 2:b/x 2:b/y -b 1:skip 1:z ");
}

TEST_F(TreeWalkTest, BoundsEntries) {
  for (const char* file : {"a/x", "a/y"}) tree.Write(file, "");
  EXPECT_TRUE(Trace(3));
  EXPECT_EQ(ErrorOf(Trace(2)), "too many");
}

TEST_F(TreeWalkTest, BoundsDepth) {
  std::string path;
  for (size_t i = 0; i < kMaxTreeDepth; ++i) path += "d/";
  Must(tree.dir().MakeDirs(path));
  EXPECT_TRUE(Trace());
  tree.Write(path + "file", "");
  EXPECT_THAT(ErrorOf(Trace()), HasSubstr("limit of 256"));
}

TEST_F(TreeWalkTest, StopsWhenCancelled) {
  for (const char* file : {"a", "z"}) tree.Write(file, "");
  EXPECT_TRUE(Trace());
  tree.Write("cancel", "");
  EXPECT_EQ(Trace().error().code, Code::kCancelled);
}

TEST_F(TreeWalkTest, OpensOnlyTheRegularFileThatWasSeen) {
  tree.Write("file", "");
  tree.Symlink("link", "file");
  ASSERT_EQ(mkfifoat(tree.dir().get(), "fifo", 0600), 0);
  EXPECT_TRUE(OpenRegular(tree.dir(), "file", 0));
  EXPECT_FALSE(OpenRegular(tree.dir(), "file", 1));
  EXPECT_FALSE(OpenRegular(tree.dir(), "link", 0));
  EXPECT_FALSE(OpenRegular(tree.dir(), "fifo", 0));
}

TEST_F(TreeWalkTest, ReadingStopsInsideAFileWhenCancelled) {
  constexpr size_t kSize = 1 << 20;
  tree.Write("file", std::string(kSize, 'x'));
  size_t seen = 0;
  const Result<> read = ChunkReader(cancelled).Read(Must(OpenRegular(tree.dir(), "file", kSize)),
                                                    kSize, [&](std::string_view chunk) -> Result<> {
                                                      seen += chunk.size();
                                                      cancelled = true;
                                                      return {};
                                                    });
  EXPECT_EQ(read.error().code, Code::kCancelled);
  EXPECT_LT(seen, kSize);
}

}  // namespace
}  // namespace bulkhead
