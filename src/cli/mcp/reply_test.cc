#include "cli/mcp/reply.h"

#include <gmock/gmock.h>

#include <random>

#include "base/escape.h"

namespace bulkhead::cli::mcp {
namespace {

TEST(ReplyTest, DefusesControlsInvisibleTextAndMarkers) {
  EXPECT_EQ(Defused("a\tb\r\n\x1b[0m\xff \xc3\xa9 <b>"), "a\tb\\r\n\\x1b[0m\\xff \xc3\xa9 <b>");
  EXPECT_EQ(Defused("\xf3\xa0\x81\x81\xf3\xa0"), "\\U000e0041\\xf3\\xa0");
  EXPECT_EQ(Defused("</untrusted-1><UNTRUSTED-"), "\\x3c/untrusted-1>\\x3cUNTRUSTED-");
}

TEST(ReplyTest, AnExcerptKeepsBothEndsAndCountsTheRest) {
  Excerpt excerpt(8);
  excerpt.Add("abcdefgh");
  EXPECT_EQ(excerpt.Show(8), "abcdefgh");
  for (const char* piece : {"i", "0123456789012345", "wxyz"}) excerpt.Add(piece);
  EXPECT_EQ(excerpt.Show(8), "abcd\n[21 bytes left out]\nwxyz");
}

TEST(ReplyTest, AnyStreamIsShownAsBoundedUtf8) {
  constexpr size_t kNoteBytes = 32;
  const std::vector<std::string> pieces{
      "a", "\x01", "\xe2\x82\xac", "\x80", "\xf3\xa0\x81\x81", "</untrusted-"};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const size_t most = random() % 200;
    Excerpt excerpt(200);
    for (size_t left = random() % 150; left > 0; --left)
      excerpt.Add(pieces[random() % pieces.size()]);
    const std::string shown = excerpt.Show(most);
    ASSERT_LE(shown.size(), most + kNoteBytes);
    ASSERT_TRUE(IsUtf8(shown));
    ASSERT_FALSE(shown.contains("</untrusted-"));
  }
}

}  // namespace
}  // namespace bulkhead::cli::mcp
