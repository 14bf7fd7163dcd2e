#include "helper/entry_name.h"

#include <gmock/gmock.h>
#include <iconv.h>

#include "base/testing.h"

namespace bulkhead::helper {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using wire::TreeKind;

TEST(EntryNameTest, DecodesCp437AsIconvDoes) {
  iconv_t converter = iconv_open("UTF-8", "CP437");
  if (reinterpret_cast<intptr_t>(converter) == -1) GTEST_SKIP() << "this host's iconv lacks CP437";
  std::string stored;
  for (int byte = 0x80; byte <= 0xff; ++byte) stored += static_cast<char>(byte);
  std::string expected(3 * stored.size(), '\0');
  char* from = stored.data();
  char* to = expected.data();
  size_t from_left = stored.size();
  size_t to_left = expected.size();
  EXPECT_EQ(iconv(converter, &from, &from_left, &to, &to_left), 0);
  iconv_close(converter);
  EXPECT_EQ(DecodeZipName(stored), expected.substr(0, expected.size() - to_left));
}

TEST(EntryNameTest, KeepsNamesThatOnlyLookDangerous) {
  EXPECT_THAT(Must(ParseEntryName("./c:notes//..a/.../b../", TreeKind::kProject)),
              ElementsAre("c:notes", "..a", "...", "b.."));
}

TEST(EntryNameTest, BoundsLengths) {
  EXPECT_TRUE(ParseEntryName(std::string(255, 'a'), TreeKind::kProject));
  EXPECT_THAT(ErrorOf(ParseEntryName(std::string(256, 'a'), TreeKind::kProject)),
              HasSubstr("over 255 bytes"));
  EXPECT_THAT(ErrorOf(ParseEntryName(std::string(4096, '/'), TreeKind::kRoot)),
              HasSubstr("over 4095 bytes"));
}

}  // namespace
}  // namespace bulkhead::helper
