#include "http/request.h"

#include <gmock/gmock.h>

#include <random>

#include "base/testing.h"
#include "http/request_parser.h"

namespace bulkhead::http {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TargetTest, DecodesEachSegmentAndPairOnItsOwn) {
  const Target target = Must(ParseTarget("/a+b/c%2Fd/%c3%A9/?label=k%3Dv&&label=x=y+z&flag"));
  EXPECT_THAT(target.path, ElementsAre("a+b", "c/d", "é", ""));
  EXPECT_EQ(target.query, (Pairs{{"label", "k=v"}, {"label", "x=y z"}, {"flag", ""}}));
  EXPECT_TRUE(Must(ParseTarget("/")).path.empty());
  EXPECT_THAT(Must(ParseTarget("http://localhost:80/v1?a=/")).path, ElementsAre("v1"));
}

TEST(TargetTest, RefusesMalformedEncodingAndNul) {
  EXPECT_THAT(Must(ParseTarget("/%2500")).path, ElementsAre("%00"));
  for (const char* text : {"/%", "/%4", "/%4g", "/%-1", "/%00", "/?a=%00", "/?%zz=1", "a", "*"}) {
    EXPECT_FALSE(ParseTarget(text)) << text;
  }
}

// Feeds `text` in pieces of the sizes that `piece` gives. Returns "METHOD HEADERS BODY REST".
Result<std::string> Parse(std::string_view text, const std::function<size_t()>& piece) {
  RequestParser parser(256);
  std::string body;
  for (size_t offered = 0; !parser.done();) {
    ASSIGN_OR_RETURN(const RequestParser::Step step, parser.Parse(text.substr(0, offered)));
    if (step.consumed == 0 && offered == text.size()) return Fail(Code::kInternal, "incomplete");
    body += step.body;
    text.remove_prefix(step.consumed);
    offered =
        std::min(step.consumed > 0 ? offered - step.consumed : offered + piece(), text.size());
  }
  return fmt::format("{} {} {} {}", parser.request().method, parser.request().headers.size(), body,
                     text);
}

Result<std::string> ParseWhole(std::string_view text) {
  return Parse(text, [&] { return text.size(); });
}

constexpr std::string_view kChunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST(RequestParserTest, GivesTheSameRequestWhereverItIsSplit) {
  const Pairs cases{
      {"GET / HTTP/1.1\r\n\r\nNEXT", "GET 0  NEXT"},
      {"PUT / HTTP/1.1\r\nA: 1\r\nB:\r\nContent-Length: 3\r\n\r\nabcNEXT", "PUT 3 abc NEXT"},
      {std::string(kChunked) + "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\n\r\nNEXT",
       "POST 1 ab0123456789 NEXT"},
      {std::string(kChunked) + "1\r\na\r\n0\r\nAuthorization: late\r\n\r\nNEXT", "POST 1 a NEXT"},
      {std::string(kChunked) + "0\r\n\r\nNEXT", "POST 1  NEXT"}};
  std::mt19937 random(1);
  for (const auto& [text, expected] : cases) {
    for (size_t round = 0; round < 400; ++round) {
      const auto parsed = Parse(text, [&] { return 1 + random() % (1 + round % 40); });
      ASSERT_EQ(parsed.value_or(ErrorOf(parsed)), expected) << round;
    }
  }
}

TEST(RequestParserTest, KeepsTheTargetAsItCameEvenIfItCannotBeDecoded) {
  RequestParser parser(256);
  std::string_view text = "GET http://host?a=%41&b=100% HTTP/1.1\r\n\r\n";
  while (!parser.has_head()) text.remove_prefix(Must(parser.Parse(text)).consumed);
  EXPECT_EQ(parser.request().raw_target, "/?a=%41&b=100%");
  EXPECT_TRUE(parser.request().target_error);
  EXPECT_TRUE(parser.request().target.query.empty());
}

TEST(RequestParserTest, RefusesAmbiguousFraming) {
  EXPECT_TRUE(ParseWhole("POST / HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n0\r\n\r\n"));
  for (const char* headers :
       {"Transfer-Encoding: gzip", "Transfer-Encoding: gzip, chunked", "Content-Length: -1",
        "Content-Length: 1\r\nContent-Length: 2", "Content-Length: 99999999999999999999999",
        "Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 5", "Content-Length : 5"}) {
    const auto parsed = ParseWhole(fmt::format("POST / HTTP/1.1\r\n{}\r\n\r\n0\r\n\r\n", headers));
    ASSERT_FALSE(parsed) << headers;
    EXPECT_EQ(parsed.error().code, Code::kInvalid) << headers;
  }
}

TEST(RequestParserTest, BoundsTheHeadHoweverItArrives) {
  for (const size_t piece : {1, 7, 1000}) {
    const auto parse = [&](size_t size) {
      std::string head = "GET / HTTP/1.1\r\nA: 1\r\nB: 2\r\nC: ";
      head.resize(size - 4, 'x');
      return Parse(head + "\r\n\r\n", [&] { return piece; });
    };
    EXPECT_TRUE(parse(256));
    EXPECT_THAT(ErrorOf(parse(257)), HasSubstr("over 256 bytes"));
  }
  EXPECT_THAT(ErrorOf(ParseWhole(std::string(kChunked) + "1;" + std::string(300, 'x'))),
              HasSubstr("chunk's header"));
}

}  // namespace
}  // namespace bulkhead::http
