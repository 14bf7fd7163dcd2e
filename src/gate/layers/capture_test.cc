#include "gate/layers/capture.h"

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>

#include "base/testing.h"
#include "gate/tree_walk.h"

namespace bulkhead {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A step changes an overlay of "lower". Its upper folder is captured into a tmpfs, and that layer
// is then mounted at the same place, over "lower" and "unseen".
class CaptureTest : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0 || unshare(CLONE_NEWNS) != 0) {
      GTEST_SKIP() << "mounting an overlay needs root and a mount namespace";
    }
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    // A descriptor opened before the unshare would not see the new mounts.
    base.emplace();
    Shell("mkdir step lower unseen layer root");
    Mount("tmpfs", "step", "size=64m");
    Mount("tmpfs", "layer", "size=64m");
    Shell("mkdir step/upper step/work");
  }

  void TearDown() override {
    if (!base) return;
    for (const char* place : {"root", "layer", "step"}) umount2(Path(place).c_str(), MNT_DETACH);
  }

  std::string Path(const std::string& entry) const { return base->path() + "/" + entry; }
  struct stat Info(const std::string& entry) const { return Must(base->dir().StatEntry(entry)); }
  std::vector<std::string> List(const std::string& folder) const {
    return Must(Must(base->dir().OpenDir(folder)).List());
  }
  bool HasAttribute(const std::string& entry, const char* name) const {
    return lgetxattr(Path(entry).c_str(), name, nullptr, 0) >= 0;
  }

  void Shell(const std::string& script) const {
    ASSERT_EQ(std::system(fmt::format("set -e; cd '{}'; {}", base->path(), script).c_str()), 0);
  }

  void Mount(const char* type, const char* place, const std::string& options) const {
    Must(Checked(mount(type, Path(place).c_str(), type, 0, options.c_str()), "cannot mount"));
  }

  void RunStep(const std::string& script,
               const char* options = "redirect_dir=on,metacopy=off") const {
    Mount("overlay", "root",
          fmt::format("lowerdir={},upperdir={},workdir={},index=off,{}", Path("lower"),
                      Path("step/upper"), Path("step/work"), options));
    Shell("cd root; " + script);
    ASSERT_EQ(umount(Path("root").c_str()), 0);
  }

  Result<uint64_t> Capture(const char* prefix = "trusted.overlay.") const {
    const Dir upper = Must(base->dir().OpenDir("step/upper"));
    const Dir lower = Must(base->dir().OpenDir("lower"));
    return CaptureLayer({&upper, {&lower}, prefix}, Must(base->dir().OpenDir("layer")), cancelled);
  }

  void MountLayer(const char* options = "redirect_dir=on") const {
    Mount(
        "overlay", "root",
        fmt::format("lowerdir={}:{}:{},{}", Path("layer"), Path("unseen"), Path("lower"), options));
  }

  std::optional<TempDir> base;
  std::atomic<bool> cancelled = false;
};

TEST_F(CaptureTest, KeepsOwnersModesTimesLinksAndHoles) {
  RunStep(
      "mkdir opt; echo code > opt/a; chown 1000:1001 opt opt/a; chmod 4751 opt/a; chmod 750 opt;"
      "ln opt/a b; ln -s opt/a link; chown -h 7:7 link; truncate -s 1G holes; echo end >> holes;"
      "touch -h -d @1234.5 opt/a opt link");
  const uint64_t size = Must(Capture());
  EXPECT_GT(size, 0U);
  EXPECT_LT(size, 8U << 20);
  MountLayer();
  for (const std::string entry : {"opt", "opt/a", "b", "link", "holes"}) {
    const auto facts = [&](const std::string& path) {
      const struct stat info = Info(path);
      return fmt::format("{:o} {} {} {}.{} {} {}", info.st_mode, info.st_uid, info.st_gid,
                         info.st_mtim.tv_sec, info.st_mtim.tv_nsec, info.st_nlink, info.st_size);
    };
    EXPECT_EQ(facts("layer/" + entry), facts("step/upper/" + entry)) << entry;
  }
  EXPECT_EQ(Info("layer/b").st_ino, Info("layer/opt/a").st_ino);
  EXPECT_EQ(base->Read("root/b"), "code\n");
  EXPECT_EQ(Must(base->dir().ReadLink("root/link")), "opt/a");
}

TEST_F(CaptureTest, DeletionsAndRenamesHold) {
  for (const char* file : {"gone1", "gone2", "kept", "remade/old", "from/file", "from/sub/old"}) {
    base->Write(std::string("lower/") + file, "lower");
  }
  RunStep(
      "rm -r gone1 gone2 remade; mkdir remade; touch remade/new;"
      "mv from to; rm -r to/sub; mkdir to/sub");
  Must(Capture());
  MountLayer();
  EXPECT_THAT(List("root"), ElementsAre("kept", "remade", "to"));
  EXPECT_THAT(List("root/remade"), ElementsAre("new"));
  EXPECT_EQ(base->Read("root/to/file"), "lower");
  EXPECT_THAT(List("root/to/sub"), ElementsAre());
}

TEST_F(CaptureTest, ANewFolderDoesNotHideInputThatTheStepNeverSaw) {
  base->Write("lower/scratch/requirements.txt", "");
  base->Write("lower/from/file", "");
  base->Write("unseen/scratch/src/code.py", "");
  RunStep("mv from renamed; mkdir scratch/src; touch scratch/src/generated.py");
  // Whether the kernel applies its optimisation depends on its version.
  ASSERT_EQ(setxattr(Path("step/upper/scratch/src").c_str(), "trusted.overlay.opaque", "y", 1, 0),
            0);
  Must(Capture());
  MountLayer();
  EXPECT_THAT(List("root/scratch/src"), ElementsAre("code.py", "generated.py"));
}

TEST_F(CaptureTest, LeavesOutWhatALayerMustNotHold) {
  RunStep(
      "mkdir -p proc dev sys tmp input output var/tmp; echo x > tmp/a; ln tmp/a var/tmp/a;"
      "mkfifo var/pipe; mknod var/null c 1 3");
  ASSERT_EQ(setxattr(Path("step/upper/var").c_str(), "trusted.overlay.impure", "y", 1, 0), 0);
  Must(Capture());
  EXPECT_THAT(List("layer"), ElementsAre("var"));
  EXPECT_THAT(List("layer/var"), ElementsAre("tmp"));
  EXPECT_EQ(base->Read("layer/var/tmp/a"), "x\n");
  EXPECT_FALSE(HasAttribute("layer/var", "trusted.overlay.impure"));
}

TEST_F(CaptureTest, ASymlinkLeavesItsTargetUntouched) {
  base->Write("canary", "", 0600);
  RunStep(fmt::format("ln -s '{}' link; chown -h 7:7 link; touch -h -d @1 link", Path("canary")));
  Must(Capture());
  EXPECT_EQ(Info("layer/link").st_uid, 7U);
  EXPECT_EQ(Info("canary").st_uid, 0U);
  EXPECT_EQ(Info("canary").st_mode & ALLPERMS, 0600U);
  EXPECT_NE(Info("canary").st_mtim.tv_sec, 1);
}

TEST_F(CaptureTest, ReadsTheAttributesOfARootlessMount) {
  if (setxattr(Path("layer").c_str(), "user.probe", "y", 1, 0) != 0) {
    GTEST_SKIP() << "tmpfs has user attributes only from Linux 6.6";
  }
  base->Write("lower/remade/old", "");
  RunStep("rm -r remade; mkdir remade; touch remade/new", "userxattr");
  Must(Capture("user.overlay."));
  MountLayer("userxattr");
  EXPECT_THAT(List("root/remade"), ElementsAre("new"));
}

TEST_F(CaptureTest, RefusesAFileWhoseContentStayedBelow) {
  base->Write("lower/file", "content");
  RunStep("chmod 600 file", "redirect_dir=on,metacopy=on");
  EXPECT_THAT(ErrorOf(Capture()), HasSubstr("metacopy=off"));
}

TEST_F(CaptureTest, NamesTheDepthLimit) {
  std::string path;
  for (size_t i = 0; i <= kMaxTreeDepth; ++i) path += "d/";
  RunStep("mkdir -p " + path);
  EXPECT_THAT(ErrorOf(Capture()), HasSubstr("limit of 256"));
}

TEST_F(CaptureTest, StopsWhenCancelled) {
  RunStep("touch file");
  cancelled = true;
  EXPECT_EQ(Capture().error().code, Code::kCancelled);
}

}  // namespace
}  // namespace bulkhead
