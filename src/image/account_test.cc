#include "image/account.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class AccountTest : public ::testing::Test {
 protected:
  Account Resolve(std::string_view user) const { return Must(ResolveAccount(image.dir(), user)); }
  std::string Refusal(std::string_view user) const {
    const Result<Account> account = ResolveAccount(image.dir(), user);
    EXPECT_TRUE(account || account.error().code == Code::kInvalid);
    return ErrorOf(account);
  }

  TempDir image;
};

TEST_F(AccountTest, UserRootAndNumbersNeedNoFiles) {
  EXPECT_EQ(Resolve(""), (Account{1000, 1000, {}, "user", "/home/user"}));
  EXPECT_EQ(Resolve("user"), Resolve(""));
  EXPECT_EQ(Resolve("root"), (Account{0, 0, {}, "root", "/root"}));
  EXPECT_EQ(Resolve("0:root"), Resolve("root"));
  EXPECT_EQ(Resolve("65535:7"), (Account{65535, 7, {}, "user65535", "/home/user65535"}));
}

TEST_F(AccountTest, ReadsNamesAndGroupsWithCrlfAndByteOrderMark) {
  image.Write("etc/passwd",
              "\xef\xbb\xbf"
              "app:x:5:6::/nonexistent:/bin/sh\r\n# note\r\nbroken\r\n");
  image.Write("etc/group", "app:x:6:app\r\nweb:x:33:a,app\r\nother:x:9:apple\r\nbig:x:70000:app");
  EXPECT_EQ(Resolve("app"), (Account{5, 6, {33}, "app", "/home/app"}));
  EXPECT_EQ(Resolve("5"), Resolve("app"));
  EXPECT_EQ(Resolve("app:other"), (Account{5, 9, {}, "app", "/home/app"}));
}

TEST_F(AccountTest, KeepsTheImagesNameForUid1000) {
  image.Write("etc/passwd", "node:x:1000:1000::/home/node:/bin/sh\n");
  EXPECT_EQ(Resolve("").name, "node");
  EXPECT_EQ(Resolve("user").name, "node");
}

TEST_F(AccountTest, AnImageCannotMakeTheDefaultRoot) {
  image.Write("etc/passwd", "user:x:0:0::/root:/bin/sh\n");
  EXPECT_EQ(Resolve(""), (Account{1000, 1000, {}, "user-2", "/home/user-2"}));
  EXPECT_EQ(Resolve("user").uid, 0);
}

TEST_F(AccountTest, IgnoresANameThatIsAPath) {
  image.Write("etc/passwd", "../etc:x:1000:1000::/:/bin/sh\n");
  EXPECT_EQ(Resolve("").home, "/home/user");
}

TEST_F(AccountTest, SaysWhyAUserIsRefused) {
  image.Write("etc/passwd", "big:x:70000:1::/:/bin/sh\n");
  EXPECT_THAT(Refusal("ghost"), HasSubstr("no user named 'ghost'"));
  EXPECT_THAT(Refusal("-1"), HasSubstr("no user named '-1'"));
  EXPECT_THAT(Refusal("user:ghosts"), HasSubstr("no group named 'ghosts'"));
  for (const char* user : {"big", "65536", "1:65536", "4294967296"}) {
    EXPECT_THAT(Refusal(user), HasSubstr("above 65535")) << user;
  }
  for (const char* user : {":", "user:", ":1", "1:2:3"}) {
    EXPECT_THAT(Refusal(user), HasSubstr("NAME:GROUP")) << user;
  }
}

TEST_F(AccountTest, FollowsLinksInsideTheImageOnly) {
  const TempDir outside;
  outside.Write("passwd", "outsider:x:7:7::/:/bin/sh\n");
  image.Symlink("etc/passwd", outside.path() + "/passwd");
  EXPECT_THAT(Refusal("outsider"), HasSubstr("no user named"));
  image.Write(outside.path().substr(1) + "/passwd", "insider:x:8:8::/:/bin/sh\n");
  EXPECT_EQ(Resolve("insider").uid, 8);
}

TEST_F(AccountTest, RefusesFilesThatAreNotPlainAndSmall) {
  image.Write("etc/group", std::string((1 << 20) + 1, '\n'));
  EXPECT_THAT(Refusal(""), HasSubstr("/etc/group is over 1 MiB"));
  ASSERT_EQ(mkfifoat(image.dir().get(), "etc/passwd", 0644), 0);
  EXPECT_THAT(Refusal(""), HasSubstr("/etc/passwd is not a regular file"));
}

class AccountsLayerTest : public AccountTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "setting owners needs root";
  }
  void Folder(const std::string& path, uid_t owner, mode_t mode) const {
    const Dir folder = Must(image.dir().MakeDirs(path, 0755));
    ASSERT_EQ(fchown(folder.get(), owner, owner), 0);
    ASSERT_EQ(fchmod(folder.get(), mode), 0);
  }
  void WriteLayer(std::string_view user) const {
    const mode_t mask = umask(077);
    Must(WriteAccountsLayer(image.dir(), Resolve(user), layer.dir()));
    umask(mask);
  }
  std::string Look(const std::string& path) const {
    const struct stat info = Must(layer.dir().StatEntry(path));
    return fmt::format("{}:{} {:o}", info.st_uid, info.st_gid, info.st_mode & ALLPERMS);
  }

  TempDir layer;
};

TEST_F(AccountsLayerTest, FurnishesAnEmptyImage) {
  WriteLayer("");
  EXPECT_THAT(Must(layer.dir().List()), ElementsAre("etc", "home"));
  EXPECT_EQ(layer.Read("etc/passwd"), "user:x:1000:1000::/home/user:/bin/sh\n");
  EXPECT_EQ(layer.Read("etc/group"), "user:x:1000:\n");
  EXPECT_EQ(layer.Read("etc/hostname"), "sandbox\n");
  EXPECT_THAT(layer.Read("etc/hosts"), HasSubstr("127.0.0.1\tlocalhost sandbox\n"));
  EXPECT_THAT(layer.Read("etc/profile.d/bulkhead.sh"), HasSubstr("$HOME/.local/bin"));
  EXPECT_EQ(Look("etc"), "0:0 755");
  EXPECT_EQ(Look("etc/passwd"), "0:0 644");
  EXPECT_EQ(Look("home"), "0:0 755");
  EXPECT_EQ(Look("home/user"), "1000:1000 755");
}

TEST_F(AccountsLayerTest, KeepsAnOwnedHomeAndTheFoldersAboveIt) {
  image.Write("etc/passwd", "app:x:5:5:App:/srv/app:/bin/bash");
  image.Write("etc/group", "app:x:5:\n");
  Folder("srv", 9, 02775);
  Folder("srv/app", 5, 0750);
  WriteLayer("app");
  EXPECT_EQ(layer.Read("etc/passwd"), "app:x:5:5:App:/srv/app:/bin/bash\n");
  EXPECT_EQ(layer.Read("etc/group"), "app:x:5:\n");
  EXPECT_EQ(Look("srv"), "9:9 2775");
  EXPECT_EQ(Look("srv/app"), "5:5 750");
  EXPECT_FALSE(layer.Has("home"));
}

TEST_F(AccountsLayerTest, ReplacesAHomeThatIsNoGood) {
  Folder("var/www", 0, 0755);
  Folder("bin", 5, 0755);
  Folder("tmp/app", 5, 0755);
  for (const char* home : {"/nonexistent", "/", "/bin", "/var/www", "/tmp/app", "", "bin"}) {
    image.Write("etc/passwd",
                fmt::format("a:x:1:1::/a:/bin/sh\r\napp:x:5:5::{}:/bin/sh\r\n", home));
    EXPECT_EQ(Resolve("app").home, "/home/app") << home;
  }
  WriteLayer("app");
  EXPECT_EQ(layer.Read("etc/passwd"), "a:x:1:1::/a:/bin/sh\napp:x:5:5::/home/app:/bin/sh\n");
  EXPECT_EQ(Look("home/app"), "5:5 755");
}

TEST_F(AccountsLayerTest, WritesWhereTheImagesLinksLead) {
  image.Symlink("home", "var/home");
  image.Symlink("etc", "/usr/../usr/etc");
  image.Write("usr/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
  WriteLayer("");
  EXPECT_THAT(Must(layer.dir().List()), ElementsAre("usr", "var"));
  EXPECT_EQ(Look("var/home/user"), "1000:1000 755");
  EXPECT_THAT(layer.Read("usr/etc/passwd"), HasSubstr("/root:/bin/sh\nuser:x:1000"));
}

TEST_F(AccountsLayerTest, HidesLinksThatLeadNowhereUseful) {
  image.Symlink("home/user", "/etc");
  image.Symlink("etc/profile.d", "/proc/self");
  WriteLayer("");
  EXPECT_THAT(Must(layer.dir().List()), ElementsAre("etc", "home"));
  EXPECT_EQ(Look("etc").substr(0, 4), "0:0 ");
  EXPECT_EQ(Look("home/user"), "1000:1000 755");
  EXPECT_THAT(Must(Must(layer.dir().OpenDir("home/user")).List()), IsEmpty());
  EXPECT_TRUE(layer.Has("etc/profile.d/bulkhead.sh"));
}

TEST_F(AccountsLayerTest, SurvivesALoopOfLinks) {
  image.Symlink("home", "home");
  WriteLayer("7:8");
  EXPECT_EQ(Look("home/user7"), "7:8 755");
  EXPECT_EQ(layer.Read("etc/group"), "group8:x:8:\n");
}

}  // namespace
}  // namespace bulkhead
