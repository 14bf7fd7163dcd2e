#include "store/sync_tree.h"

#include <gmock/gmock.h>
#include <sys/inotify.h>

#include <set>

#include "base/testing.h"

namespace bulkhead {
namespace {

using ::testing::ElementsAre;

// The names in `watched` that SyncTree opens.
std::set<std::string> OpenedWhileSyncing(const Dir& tree, const std::string& watched) {
  const Fd events(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  CHECK(inotify_add_watch(events.get(), watched.c_str(), IN_OPEN) >= 0);
  Must(SyncTree(tree));
  std::set<std::string> names;
  alignas(inotify_event) std::array<char, 16384> buffer;
  const ssize_t filled = read(events.get(), buffer.data(), buffer.size());
  for (ssize_t offset = 0; offset < filled;) {
    const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + offset);
    if (event->len > 0) names.insert(event->name);
    offset += static_cast<ssize_t>(sizeof *event + event->len);
  }
  return names;
}

TEST(SyncTreeTest, OpensFilesButNoSpecialFileAndNothingBehindASymlink) {
  const TempDir folder;
  folder.Write("outside", "x");
  folder.Write("tree/deep/file", "x");
  folder.Symlink("tree/deep/link", "../../outside");
  ASSERT_EQ(mkfifoat(folder.dir().get(), "tree/deep/fifo", 0600), 0);
  const Dir tree = Must(folder.dir().OpenDir("tree"));
  EXPECT_THAT(OpenedWhileSyncing(tree, folder.path() + "/tree/deep"), ElementsAre("file"));
  EXPECT_FALSE(OpenedWhileSyncing(tree, folder.path()).contains("outside"));
}

TEST(SyncTreeTest, LeavesTheFilesOfALargeTreeToTheFilesystem) {
  const TempDir folder;
  for (int i = 0; i < 64; ++i) folder.Write(std::to_string(i), "x");
  EXPECT_EQ(OpenedWhileSyncing(folder.dir(), folder.path()).size(), 64);
  folder.Write("one more", "x");
  EXPECT_EQ(OpenedWhileSyncing(folder.dir(), folder.path()).size(), 0);
}

}  // namespace
}  // namespace bulkhead
