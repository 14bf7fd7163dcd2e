#include "image/image_name.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead {
namespace {

using ::testing::HasSubstr;

TEST(ImageNameTest, AcceptsNamesAsDockerWritesThem) {
  for (const char* name : {"base", "a", "python:3.11-slim", "example.com:5000/team/a__b:v1",
                           "host:1", "hosts", "app:RC1"}) {
    EXPECT_TRUE(ValidateImageName(name)) << name;
  }
  EXPECT_TRUE(ValidateImageName(std::string(255, 'a')));
}

TEST(ImageNameTest, SaysWhatIsWrong) {
  EXPECT_THAT(ErrorOf(ValidateImageName("")), HasSubstr("1 to 255"));
  EXPECT_THAT(ErrorOf(ValidateImageName(std::string(256, 'a'))), HasSubstr("1 to 255"));
  EXPECT_THAT(ErrorOf(ValidateImageName("host")), HasSubstr("reserved"));
  for (const char* name : {"Base", "a b", "a\n", "caf\xc3\xa9", "a*"}) {
    EXPECT_THAT(ErrorOf(ValidateImageName(name)), HasSubstr("lower-case")) << name;
  }
  for (const char* name : {"/a", "a/", "a//b", "a/../b", "..", "-a", "a:", "a-:b"}) {
    EXPECT_THAT(ErrorOf(ValidateImageName(name)), HasSubstr("begin and end")) << name;
  }
}

}  // namespace
}  // namespace bulkhead
