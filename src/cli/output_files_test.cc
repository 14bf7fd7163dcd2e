#include "cli/output_files.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "base/testing.h"

namespace bulkhead::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Result<> New(const Sink& sink) { return sink("new"); }

class OutputTest : public ::testing::Test {
 protected:
  OutputTest() { temp_.Write("outside/canary", "old"); }

  std::string Path(std::string_view name) const { return fmt::format("{}/{}", temp_.path(), name); }
  std::vector<std::string> Names(const std::string& folder) const {
    return Must(Must(temp_.dir().OpenDir(folder)).List());
  }
  void ExpectOutsideUntouched() const {
    EXPECT_THAT(Names("outside"), ElementsAre("canary"));
    EXPECT_EQ(temp_.Read("outside/canary"), "old");
  }

  TempDir temp_;
  OutputFolder out_ = Must(OutputFolder::Open(Path("out")));
};

TEST_F(OutputTest, ReplacesLinksInsteadOfWritingThroughThem) {
  temp_.Symlink("out/soft", "../outside/canary");
  temp_.Symlink("out/dangling", "../outside/absent");
  ASSERT_EQ(link(Path("outside/canary").c_str(), Path("out/hard").c_str()), 0);
  for (const std::string name : {"soft", "dangling", "hard"}) {
    Must(out_.Write(name, New));
    EXPECT_EQ(temp_.Read("out/" + name), "new");
  }
  ExpectOutsideUntouched();
}

TEST_F(OutputTest, RefusesASymlinkedParent) {
  temp_.Symlink("out/a/link", "../../outside");
  EXPECT_THAT(ErrorOf(out_.Write("a/link/canary", New)), HasSubstr("symlink"));
  EXPECT_THAT(ErrorOf(out_.Write("a/link/b/c", New)), HasSubstr("symlink"));
  EXPECT_TRUE(out_.Write("a/real/b/c", New));
  ExpectOutsideUntouched();
}

TEST_F(OutputTest, RefusesPathsThatAreNotPlain) {
  for (const std::string& path :
       std::vector<std::string>{"", ".", "..", "../outside/canary", Path("outside/canary"), "a/",
                                "a//b", "a/../b", std::string("a\0b", 3)}) {
    EXPECT_THAT(ErrorOf(out_.Write(path, New)), HasSubstr("not a plain")) << path;
  }
  EXPECT_TRUE(out_.Write("..a", New));
  EXPECT_THAT(Names("out"), ElementsAre("..a"));
  ExpectOutsideUntouched();
}

TEST_F(OutputTest, TheFolderItselfMayBeASymlink) {
  temp_.Symlink("chosen", "out");
  Must(Must(OutputFolder::Open(Path("chosen"))).Write("file", New));
  EXPECT_EQ(temp_.Read("out/file"), "new");
  EXPECT_FALSE(OutputFolder::Open(Path("out/file")));
}

TEST_F(OutputTest, AFailureLeavesTheOldFileAndNothingElse) {
  temp_.Write("out/file", "old");
  EXPECT_FALSE(out_.Write("file", [](const Sink& sink) -> Result<> {
    RETURN_IF_ERROR(sink("half"));
    return SystemFailure(ENOSPC, "cannot write");
  }));
  EXPECT_THAT(Names("out"), ElementsAre("file"));
  EXPECT_EQ(temp_.Read("out/file"), "old");
}

TEST_F(OutputTest, AResultIsCheckedEarlyAndWrittenLate) {
  temp_.Write("out/result.json", "old", 0600);
  const ResultFile file = Must(ResultFile::Open(Path("out/result.json")));
  EXPECT_EQ(temp_.Read("out/result.json"), "old");
  Must(file.Write("{}"));
  EXPECT_EQ(temp_.Read("out/result.json"), "{}");
  EXPECT_EQ(Must(temp_.dir().StatEntry("out/result.json")).st_mode & 0777, 0600U);
  EXPECT_THAT(Names("out"), ElementsAre("result.json"));
  for (const char* path : {"out", "absent/", "absent/result.json", "out/result.json/x"}) {
    EXPECT_FALSE(ResultFile::Open(Path(path))) << path;
  }
}

TEST_F(OutputTest, AResultGoesIntoAFifo) {
  ASSERT_EQ(mkfifo(Path("fifo").c_str(), 0600), 0);
  const ResultFile file = Must(ResultFile::Open(Path("fifo")));
  const Fd reader = Must(OpenPath(Path("fifo"), O_RDONLY | O_NONBLOCK));
  Must(file.Write("{}"));
  EXPECT_EQ(Must(ReadAll(reader, 10)), "{}");
}

}  // namespace
}  // namespace bulkhead::cli
