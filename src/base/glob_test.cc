#include "base/glob.h"

#include <gtest/gtest.h>

namespace bulkhead {
namespace {

bool Selects(const std::string& pattern, std::string_view path, bool is_folder = false) {
  return GlobSelects({&pattern, 1}, path, is_folder);
}

TEST(GlobTest, OnlyDoubleStarsCrossFolders) {
  EXPECT_TRUE(GlobMatches("src/*.py", "src/.a.py"));
  EXPECT_FALSE(GlobMatches("src/*.py", "src/sub/a.py"));
  EXPECT_TRUE(GlobMatches("src/**/*.py", "src/a.py"));
  EXPECT_TRUE(GlobMatches("src/**/*.py", "src/x/y/a.py"));
  EXPECT_TRUE(GlobMatches("src/**", "src/x/y"));
  EXPECT_FALSE(GlobMatches("src/**", "src"));
}

TEST(GlobTest, SlashesAnchorAndFoldersSelectTheirContent) {
  EXPECT_TRUE(Selects("*.log", "deep/down/a.log"));
  EXPECT_TRUE(Selects("build", "sub/build/x/y"));
  EXPECT_TRUE(Selects("./build", "build/x"));
  EXPECT_FALSE(Selects("./build", "sub/build/x"));
  EXPECT_FALSE(Selects("/build", "sub/build"));
  EXPECT_TRUE(Selects("build/", "build", true));
  EXPECT_FALSE(Selects("build/", "build", false));
  EXPECT_FALSE(Selects("build", "builder"));
}

}  // namespace
}  // namespace bulkhead
