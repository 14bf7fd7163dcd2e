#include "api/e2b/cell_output.h"

#include <gmock/gmock.h>

#include <random>

#include "base/testing.h"
#include "base/text.h"

namespace bulkhead::api::e2b {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* kMarker = "\036mark";

std::string Frame(char letter, std::string_view payload = "") {
  return fmt::format("{}{}{:04x}{}", kMarker, letter, payload.size(), payload);
}

std::string Message(std::string_view kind, std::string_view field, std::string_view text) {
  return Frame('M', kind) + Frame('F', field) + Frame('T', text) + Frame('E');
}

// The streams' text, with every other line as it is.
std::string Transcript(std::string_view lines) {
  EXPECT_TRUE(std::ranges::all_of(lines, [](unsigned char byte) { return byte < 0x80; }));
  std::string transcript;
  for (const std::string_view line : Split(lines, '\n')) {
    const json::object message = Must(ParseJson(line)).as_object();
    transcript +=
        message.contains("timestamp") ? std::string_view(message.at("text").as_string()) : line;
  }
  return transcript;
}

TEST(CellOutputTest, GivesTheSameWhereverItIsSplit) {
  const std::string input = Frame('B', "7") + "é😀\036ma\xff" +
                            Message("value", "json", "[\"é\"]") + "end\xc3" + Frame('D') +
                            "too late";
  for (size_t piece = 1; piece <= input.size(); ++piece) {
    CellOutput output(kMarker, 1000);
    std::string lines;
    for (size_t at = 0; at < input.size(); at += piece) {
      lines += output.Feed(1, input.substr(at, piece));
    }
    ASSERT_EQ(Transcript(lines), R"({"type":"number_of_executions","execution_count":7})"
                                 "é😀\036ma\ufffd"
                                 R"({"type":"result","is_main_result":true,"json":["\u00e9"]})"
                                 "end\ufffd");
    EXPECT_FALSE(output.done());
    std::ignore = output.Feed(2, Frame('D'));
    EXPECT_TRUE(output.done());
  }
}

TEST(CellOutputTest, PassesOnlyKnownFieldsAndValidJson) {
  CellOutput output(kMarker, 1000);
  const std::string bare = R"({"type":"result","is_main_result":false})";
  EXPECT_THAT(output.Feed(1, Message("display", "html", "<b>")), HasSubstr(R"("html":"<b>")"));
  EXPECT_EQ(Transcript(output.Feed(1, Message("display", "type", "error"))), bare);
  EXPECT_EQ(Transcript(output.Feed(1, Message("display", "json", "1}\n{"))), bare);
  EXPECT_EQ(output.Feed(1, Message("other", "text", "x")), "");
  EXPECT_EQ(output.Feed(2, Message("display", "text", "x")), "");
}

TEST(CellOutputTest, PastItsLimitGivesOneNoticeAndOneError) {
  CellOutput output(kMarker, 5);
  EXPECT_THAT(Transcript(output.Feed(1, "abcdé")), StartsWith("abcdbulkhead: "));
  EXPECT_EQ(output.Feed(2, "more") + output.Feed(1, Message("value", "text", "")), "");
  EXPECT_THAT(output.Feed(1, Message("error", "name", "Oops")), HasSubstr(R"("name":"Oops")"));
  EXPECT_EQ(output.Feed(1, Message("error", "name", "Again")), "");
}

TEST(CellOutputTest, LeavesOutAResultThatWouldSwellAndGoesOn) {
  CellOutput output(kMarker, UINT64_MAX);
  std::string lines = output.Feed(1, Frame('M', "value") + Frame('F', "text"));
  const std::string piece(4000, '\1');
  for (size_t sent = 0; sent < CellOutput::kMaxResultBytes / 4; sent += piece.size()) {
    lines += output.Feed(1, Frame('T', piece));
  }
  lines += output.Feed(1, Frame('E') + "next");
  EXPECT_THAT(lines, Not(HasSubstr("is_main_result")));
  EXPECT_THAT(Transcript(lines), EndsWith("left out\nnext"));
}

TEST(CellOutputTest, GivesValidLinesForAnyInput) {
  const std::vector<std::string> parts{kMarker,
                                       Frame('M', "value"),
                                       Frame('M', "error"),
                                       Frame('F', "json"),
                                       Frame('F', "name"),
                                       Frame('T', "\"\xf0\x9f"),
                                       Frame('T', "1e999"),
                                       Frame('E'),
                                       Frame('B', "-1"),
                                       "T0003",
                                       "\xed\xa0\x80",
                                       "\xf4\x90\n\\"};
  std::mt19937 random(1);
  size_t given = 0;
  for (int round = 0; round < 500; ++round) {
    CellOutput output(kMarker, 300);
    std::string lines;
    for (int step = 0; step < 40; ++step) lines += output.Feed(1, parts[random() % parts.size()]);
    given += Transcript(lines + output.Finish()).size();
  }
  EXPECT_GT(given, 0);
}

}  // namespace
}  // namespace bulkhead::api::e2b
