#include "base/escape.h"

#include <gtest/gtest.h>

namespace bulkhead {
namespace {

// Spelt in halves so that no tool takes this file for one that hides text.
std::string Override() { return std::string("\xe2\x80") + "\xae"; }

TEST(EscapeTest, ShowsControlsAndKeepsOrdinaryText) {
  EXPECT_EQ(EscapeLine("café 日本 🙂"), "café 日本 🙂");
  EXPECT_EQ(EscapeLine("\x1b[2J\n\xc2\x9b\xff" + Override()), "\\x1b[2J\\n\\u009b\\xff\\u202e");
}

TEST(EscapeTest, RecognisesMalformedUtf8) {
  EXPECT_TRUE(IsUtf8("é🙂"));
  for (const char* text :
       {"\xc0\x9b", "\xe0\x80\x9b", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xc3"}) {
    EXPECT_FALSE(IsUtf8(text));
  }
}

TEST(EscapeTest, JsonStaysJson) {
  EXPECT_EQ(EscapeJsonText("[\n\"é\x7f" + Override() + "\"]"), "[\n\"é\\u007f\\u202e\"]");
}

TEST(TerminalEscaperTest, GivesTheSameTextWhereverChunksSplit) {
  const std::string text = "a\té🙂\r\nb\rc\x1b]0;t\a" + Override() + "\xf0\x9f";
  for (size_t split = 0; split <= text.size(); ++split) {
    TerminalEscaper escaper;
    std::string shown = escaper.Feed(text.substr(0, split));
    shown += escaper.Feed(text.substr(split));
    shown += escaper.Finish();
    EXPECT_EQ(shown, "a\té🙂\nb\\rc\\x1b]0;t\\x07\\u202e\\xf0\\x9f") << split;
  }
}

}  // namespace
}  // namespace bulkhead
