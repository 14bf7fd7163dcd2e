// Checks archives with the real tar, and ignore rules against the real git.
#include "cli/pack.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <random>

#include "base/testing.h"
#include "cli/tar_writer.h"

namespace bulkhead::cli {
namespace {

using ::testing::HasSubstr;

class PackTest : public ::testing::Test {
 protected:
  std::string Shell(const std::string& script) const {
    const std::string line = fmt::format(
        "set -e; cd {0}; export LC_ALL=C TZ=UTC HOME={0} XDG_CONFIG_HOME= GIT_CONFIG_NOSYSTEM=1; "
        "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; {1}",
        temp_.path(), script);
    FILE* pipe = popen(line.c_str(), "re");
    std::string output = Must(ReadAll(Fd(fcntl(fileno(pipe), F_DUPFD_CLOEXEC, 3)), SIZE_MAX));
    EXPECT_EQ(pclose(pipe), 0) << script;
    return output;
  }

  std::string Path(std::string_view name) const { return fmt::format("{}/{}", temp_.path(), name); }

  // Also leaves the bytes in packed.tar.
  std::string Save(Result<Body> body) const {
    std::string bytes;
    Must(Must(std::move(body)).write([&](std::string_view piece) {
      return bytes += piece, Result<>();
    }));
    temp_.Write("packed.tar", bytes);
    return bytes;
  }

  std::string Names(std::string_view input, InputFilter filter = {}) const {
    Save(PackInput(Path(input), std::move(filter)));
    return Shell("tar --quoting-style=literal -tf packed.tar");
  }

  void ExpectSameFilesAsGit(const std::string& folder) const {
    Save(PackInput(Path(folder), {.gitignore = true}));
    EXPECT_EQ(
        Shell("tar --quoting-style=literal -tf packed.tar | grep -v '/$' | sort"),
        Shell("git -C " + folder + " ls-files -zo --exclude-standard | tr '\\0' '\\n' | sort"));
  }

  TempDir temp_;
};

TEST_F(PackTest, TarRestoresTheFolder) {
  const std::string long_name(200, 'n');
  temp_.Write("in/run me.sh", "#!/bin/sh\n", 0755);
  temp_.Write("in/" + std::string(100, 'x'), std::string(512, 'b'));
  temp_.Write("in/" + long_name + "/caf\xe9\n" + long_name, std::string(200'001, 'c'));
  temp_.Write("in/cafe\xcc\x81", "");
  temp_.Symlink("in/long link", long_name + "/..");
  temp_.Symlink("in/out", "/etc");
  Shell("mkdir in/empty; touch -d 1960-01-01 in/run*; touch -d 2001-02-03 in/empty");
  const std::string bytes = Save(PackInput(Path("in"), {}));
  Shell("mkdir back; tar -C back -xpf packed.tar 2>/dev/null; diff -r --no-dereference in back");
  const std::string list = "; find . -mindepth 1 -printf '%p %y %m %Ts\\n' | sort";
  EXPECT_EQ(Shell("cd back" + list), Shell("cd in" + list));
  EXPECT_EQ(Save(PackInput(Path("back"), {})), bytes);
}

TEST_F(PackTest, NumbersTooLargeForAHeaderSurvive) {
  std::string bytes;
  TarWriter tar([&](std::string_view piece) { return bytes += piece, Result<>(); });
  Must(tar.Add({.path = "big", .uid = 4'000'000'000, .gid = 7, .size = 9ULL << 30}));
  Must(tar.Finish());
  temp_.Write("big.tar", bytes);
  EXPECT_THAT(Shell("truncate -s 10G big.tar; tar --numeric-owner -tvf big.tar"),
              HasSubstr("4000000000/7 9663676416 1970-01-01 00:00 big"));
}

TEST_F(PackTest, LeavesOutExcludedSpecialAndStateEntries) {
  for (const char* file : {"in/b", "in/a/x.log", "in/a/y", "in/build/z", "in/state/secret"}) {
    temp_.Write(file, "");
  }
  Shell("mkfifo in/pipe");
  EXPECT_EQ(Names("in"), "./\na/\na/x.log\na/y\nb\nbuild/\nbuild/z\nstate/\nstate/secret\n");
  setenv("BULKHEAD_STATE", Path("in/state").c_str(), 1);
  EXPECT_EQ(Names("in", {.exclude = {"*.log", "build/"}}), "./\na/\na/y\nb\n");
  EXPECT_THAT(ErrorOf(PackInput(Path("in/state"), {})), HasSubstr("state folder"));
  unsetenv("BULKHEAD_STATE");
  EXPECT_THAT(ErrorOf(PackInput(Path("in/pipe"), {})), HasSubstr("neither"));
  EXPECT_THAT(ErrorOf(PackInput(Path("in/b"), {.gitignore = true})), HasSubstr("only to a folder"));
}

TEST_F(PackTest, TellsArchivesFromOtherFiles) {
  for (const char* name : {"broken.ZIP", "a.tar.gz", "upload", "sheet.xlsx"}) {
    temp_.Write(name, "PK\3\4");
  }
  temp_.Write("notes", "plain");
  for (const char* name : {"broken.ZIP", "a.tar.gz", "upload"}) {
    EXPECT_EQ(Save(PackInput(Path(name), {})), "PK\3\4");
  }
  EXPECT_EQ(Names("sheet.xlsx"), "./\nsheet.xlsx\n");
  EXPECT_EQ(Names("notes"), "./\nnotes\n");
  Shell("tar -cf bundle notes");
  EXPECT_EQ(Names("bundle"), "notes\n");
}

TEST_F(PackTest, AFileThatChangesSizeIsAnError) {
  for (const char* changed : {"longer than before", "x"}) {
    temp_.Write("data.csv", "before");
    const Body body = Must(PackInput(Path("data.csv"), {}));
    temp_.Write("data.csv", changed);
    EXPECT_THAT(ErrorOf(body.write([](std::string_view) { return Result<>(); })),
                HasSubstr("'data.csv' changed size"));
  }
}

TEST_F(PackTest, OnlyAnImageKeepsOwnersSpecialBitsAndHardLinks) {
  temp_.Write("root/a", "x");
  const std::string owner = Shell(
      "chown 12:34 root/a 2>/dev/null || true; chmod 4755 root/a; ln root/a root/b; "
      "stat --printf %u/%g root/a");
  Save(PackImage(Path("root")));
  const std::string image = Shell("tar --numeric-owner -tvf packed.tar");
  EXPECT_THAT(image, HasSubstr("-rwsr-xr-x " + owner));
  EXPECT_THAT(image, HasSubstr("b link to a"));
  Save(PackInput(Path("root"), {}));
  EXPECT_EQ(Shell("tar --numeric-owner -tvf packed.tar | grep -c '^-rwxr-xr-x 0/0'"), "2\n");
}

TEST_F(PackTest, IgnoresWhatGitIgnores) {
  Shell("git init -q repo; printf 'local\\nkeep.log\\n' > repo/.git/info/exclude");
  temp_.Write("repo/.gitignore",
              "\xef\xbb\xbf*.log\r\n!keep.log\r\n#comment\n\\#hash\n\\!bang\nspaces  \nkept\\ \n"
              "/top\nbuild/\n!build/back\ndoc/**/*.tmp\n[open\nslash\\\n./dot\n[[:digit:]]*\n"
              "sub/anchored\nlast\r");
  temp_.Write("repo/sub/.gitignore", "!again.log\n/only\n");
  for (const std::string folder : {"repo/", "repo/sub/", "repo/sub/deep/"}) {
    for (const char* name :
         {"a.log",      "keep.log",  "again.log",     "#comment", "#hash",   "!bang",
          "spaces",     "kept ",     "kept",          "top",      "only",    "local",
          "build/back", "doc/x.tmp", "doc/a/b/x.tmp", "[open",    "slash\\", "dot",
          "1st",        "anchored",  "last",          "x/build"}) {
      temp_.Write(folder + name, "");
    }
  }
  ExpectSameFilesAsGit("repo");
  ExpectSameFilesAsGit("repo/sub");
  EXPECT_EQ(Names("repo/build", {.gitignore = true}), "./\nback\n");
}

TEST_F(PackTest, AgreesWithGitOnRandomRules) {
  Shell("git init -q repo");
  for (const std::string folder : {"", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"}) {
    for (const char* name : {"ab", "c", "a.c"}) temp_.Write("repo/" + folder + name, "");
  }
  const std::vector<std::string> names{"a", "b",   "c",  "ab",   "*",    "**",    "***",
                                       "?", "*.c", "a*", "[ab]", "[!a]", "[^a]*", "\\a"};
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    for (const char* file : {"repo/.gitignore", "repo/a/.gitignore", "repo/.git/info/exclude"}) {
      std::string rules;
      for (int line = 0; line < 3; ++line) {
        if (random() % 3 == 0) rules += '!';
        if (random() % 4 == 0) rules += '/';
        for (auto more = random() % 3; more > 0; --more)
          rules += names[random() % names.size()] + "/";
        rules += names[random() % names.size()];
        rules += random() % 4 == 0 ? "/\n" : "\n";
      }
      temp_.Write(file, rules);
    }
    SCOPED_TRACE(round);
    ExpectSameFilesAsGit("repo");
  }
}

TEST_F(PackTest, ASubmoduleHasItsOwnRules) {
  temp_.Write("repo/.gitignore", "*.o\n");
  temp_.Write("repo/.git/modules/m/info/exclude", "mine\n");
  temp_.Write("repo/m/.git", "gitdir: ../.git/modules/m\n");
  for (const char* file : {"repo/a.o", "repo/m/b.o", "repo/m/mine"}) temp_.Write(file, "");
  EXPECT_EQ(Names("repo", {.gitignore = true}), "./\n.gitignore\nm/\nm/b.o\n");
}

}  // namespace
}  // namespace bulkhead::cli
