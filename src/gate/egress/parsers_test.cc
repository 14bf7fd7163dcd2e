#include <gmock/gmock.h>

#include "base/testing.h"
#include "base/text.h"
#include "gate/egress/address_judge.h"
#include "gate/egress/client_hello.h"
#include "gate/egress/redactor.h"
#include "gate/egress/service_request.h"

namespace bulkhead::egress {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

IpAddress Address(std::string_view text) { return IpAddress::Parse(text).value(); }

// Fault 17.
TEST(HostNameTest, EquivalentSpellingsBecomeOne) {
  for (const char* text : {"example.com", "EXAMPLE.Com", "example.com."}) {
    EXPECT_EQ(Must(NormaliseHost(text)), "example.com");
  }
  for (const char* text : {"10.0.0.1", "10.0.0.1.", "[::ffff:10.0.0.1]", "::FFFF:a00:1"}) {
    EXPECT_EQ(Must(NormaliseHost(text)), "10.0.0.1");
  }
  EXPECT_EQ(Must(HostPort::Parse("[0:0::1]:0443", 80)).Text(), "[::1]:443");
}

TEST(HostNameTest, RefusesWhatCouldBeReadTwoWays) {
  for (const std::string& text :
       {""s, "."s, "a..b"s, ".a"s, "a.."s, "[a.b]"s, "[10.0.0.1]"s, "a b"s, "a\0b"s, "::1\0"s,
        "a%2eb"s, "fe80::1%eth0"s, "0x7f.1"s, "0x7f000001"s, "2130706433"s, "127.1"s, "010.0.0.1"s,
        "\xc3\xa9.example"s, std::string(64, 'a')}) {
    EXPECT_FALSE(NormaliseHost(text)) << text;
  }
}

// Fault 18. The clouds' metadata addresses are among these, and are only ever judged.
TEST(AddressJudgeTest, EveryEmbeddedFormIsJudgedAsItsIpv4Address) {
  const auto expect = [](std::string_view list, bool is_public) {
    for (const std::string_view four : Split(list, ' ')) {
      const auto bytes = Address(four).bytes;
      for (const std::string& text :
           {std::string(four), fmt::format("::ffff:{}", four), fmt::format("64:ff9b::{}", four),
            fmt::format("2a00::5efe:{}", four),
            fmt::format("2002:{:x}{:02x}:{:x}{:02x}::1", bytes[12], bytes[13], bytes[14],
                        bytes[15])}) {
        EXPECT_EQ(IsPublic(Address(text), std::array{Address("11.0.0.1")}), is_public) << text;
      }
    }
  };
  expect(
      "0.0.0.0 10.0.0.1 100.64.0.0 100.100.100.200 100.127.255.255 127.0.0.1 168.63.129.16 "
      "169.254.169.254 169.254.170.2 172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.18.0.1 "
      "203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 11.0.0.1",
      false);
  expect("11.0.0.2 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255", true);
}

TEST(AddressJudgeTest, OnlyGlobalIpv6IsPublic) {
  for (const std::string_view text :
       Split(":: ::1 ::11.0.0.2 ::ffff:0:11.0.0.2 64:ff9b:1::1 2001::1 2001:db8::1 fc00::1 "
             "fd00:ec2::254 fe80::1 fec0::1 ff02::1",
             ' ')) {
    EXPECT_FALSE(IsPublic(Address(text), {})) << text;
  }
  EXPECT_TRUE(IsPublic(Address("2a00::1"), {}));
  EXPECT_FALSE(IsPublic(Address("2a00::1"), std::array{Address("2a00::1")}));
}

TEST(AddressJudgeTest, ARangeHoldsItsFamilyAndPortOnly) {
  const auto lists = [](std::string_view range, std::string_view address, uint16_t port) {
    return IsListed(std::array{Must(AddressRange::Parse(range))}, Address(address), port);
  };
  EXPECT_TRUE(lists("10.0.0.0/9:443", "10.127.0.1", 443));
  EXPECT_FALSE(lists("10.0.0.0/9:443", "10.128.0.1", 443));
  EXPECT_FALSE(lists("10.0.0.0/9:443", "10.127.0.1", 80));
  EXPECT_TRUE(lists("::/0", "fd00::1", 1));
  EXPECT_FALSE(lists("::/0", "10.0.0.1", 1));
}

std::string Sized(const std::string& bytes) {
  return std::string{static_cast<char>(bytes.size() >> 8), static_cast<char>(bytes.size())} + bytes;
}

std::string NameExtension(const std::string& name) {
  return "\0\0"s + Sized(Sized("\0"s + Sized(name)));
}

std::string Hello(const std::string& extensions, size_t record_bytes = 16'000) {
  const std::string message = "\1\0"s + Sized(std::string(38, 0) + Sized(extensions));
  std::string records;
  for (size_t at = 0; at < message.size(); at += record_bytes) {
    records += "\x16\3\1" + Sized(message.substr(at, record_bytes));
  }
  return records;
}

TEST(ClientHelloTest, FindsTheNameHoweverItIsSplit) {
  for (const size_t record_bytes : {1, 3, 50, 16'000}) {
    const std::string hello =
        Hello("\0\x15"s + Sized("pad") + NameExtension("a.test"), record_bytes);
    EXPECT_EQ(Must(ReadServerName(hello + "early data")), "a.test");
    for (size_t size = 0; size < hello.size(); ++size) {
      ASSERT_EQ(Must(ReadServerName(hello.substr(0, size))), std::nullopt);
    }
  }
  EXPECT_EQ(Must(ReadServerName(Hello(""))), "");
}

TEST(ClientHelloTest, RefusesTwoNamesAndAnEndlessHello) {
  EXPECT_FALSE(ReadServerName(Hello(NameExtension("a") + NameExtension("b"))));
  EXPECT_FALSE(ReadServerName(Hello("\0\0"s + Sized(Sized("\0\0\1a\0\0\1b"s)))));
  EXPECT_THAT(ErrorOf(ReadServerName(Hello(std::string(20'000, 1), 1))), HasSubstr("over 64 KiB"));
}

TEST(HttpMessageTest, TheTargetOutranksHost) {
  const Request request = Must(ParseRequest("GET HTTP://A.test.?q HTTP/1.1\r\nHost: b\r\n\r\n"));
  EXPECT_EQ(request.server, (HostPort{"a.test", 80}));
  EXPECT_EQ(request.path, "/?q");
  EXPECT_EQ(Must(ParseRequest("GET / HTTP/1.1\nhost: b:81\n\n")).server, (HostPort{"b", 81}));
}

TEST(HttpMessageTest, RefusesAHeadWithTwoMeanings) {
  for (const char* headers :
       {"Host: b", "Content-Length: +1", "Content-Length: 1, 1", "Content-Length: 0x1",
        "Content-Length: 99999999999999999999", "Transfer-Encoding: chunked, gzip",
        "Content-Length: 1\r\nTransfer-Encoding: chunked", "A : b", " A: b", "A: b\rC: d"}) {
    EXPECT_FALSE(ParseRequest("PUT / HTTP/1.1\r\nHost: a\r\n"s + headers + "\r\n\r\n")) << headers;
  }
  EXPECT_TRUE(ParseRequest("PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: Chunked\r\n\r\n"));
  EXPECT_FALSE(ParseRequest("PUT / HTTP/1.0\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"));
  EXPECT_FALSE(ParseRequest("CONNECT a HTTP/1.1\r\n\r\n"));
}

TEST(HttpMessageTest, AChunkedBodyEndsInOnePlaceWhereverItIsSplit) {
  const std::string body = "3;x=y\r\nabc\r\n1\r\nd\r\n0\r\nX: y\r\n\r\n";
  const std::string stream = body + "GET";
  for (size_t piece = 1; piece <= stream.size(); ++piece) {
    BodyReader reader({Framing::Kind::kChunked});
    std::string content;
    size_t at = 0;
    while (!reader.done()) {
      std::string_view input = std::string_view(stream).substr(at, piece);
      at += input.size();
      content += Must(reader.Next(input));
      at -= input.size();
    }
    EXPECT_EQ(content, "abcd");
    EXPECT_EQ(at, body.size());
  }
}

TEST(ServiceRequestTest, AStarStaysInItsSegmentUnlessItIsLast) {
  const ServiceConfig service{.allow = {{"GET", "/a/*/pdf"}, {"*", "/b/*"}, {"PUT", "/c/*.json"}}};
  EXPECT_TRUE(JudgeRequest(service, "GET", "/a/1/pdf?x"));
  EXPECT_TRUE(JudgeRequest(service, "DELETE", "/b/1/2"));
  EXPECT_TRUE(JudgeRequest(service, "PUT", "/c/x.y.json"));
  for (const char* path : {"/a/1/2/pdf", "/a/1%2f2/pdf", "/a/1%2fpdf", "/a/1;/pdf", "/a/1/pdf/"}) {
    EXPECT_FALSE(JudgeRequest(service, "GET", path)) << path;
  }
  EXPECT_FALSE(JudgeRequest(service, "get", "/a/1/pdf"));
  EXPECT_FALSE(JudgeRequest(service, "trace", "/b/"));
  EXPECT_FALSE(JudgeRequest({}, "GET", "/"));
}

TEST(ServiceRequestTest, NormalisesOrRefusesAPath) {
  EXPECT_EQ(Must(NormalisePath("/a//b/%2E./%63%20/.?..")), "/a/c%20/?..");
  for (const char* path :
       {"/..", "/a/..%2F", "/a%5c", "/%", "/%zz", "/%c0%ae", "/%0a", "/.. ", "*"}) {
    EXPECT_FALSE(NormalisePath(path)) << path;
  }
}

TEST(RedactorTest, HidesASecretWhereverItIsSplit) {
  const std::string text = "abab ababcd, Bearer ababcd aba";
  for (size_t piece = 1; piece <= text.size(); ++piece) {
    Redactor redactor;
    redactor.Add("Bearer ababcd");
    std::string shown;
    for (size_t at = 0; at < text.size(); at += piece)
      shown += redactor.Feed(text.substr(at, piece));
    EXPECT_EQ(shown + redactor.Finish(), "abab ******, ************* aba");
  }
}

TEST(RedactorTest, HoldsBackTheSameWhetherAGuessIsRightOrWrong) {
  const auto sent_at_once = [](std::string_view answer) {
    Redactor redactor;
    redactor.Add("secret-token");
    return redactor.Feed(answer).size();
  };
  EXPECT_EQ(sent_at_once("there is no file named sec"), sent_at_once("there is no file named set"));
  EXPECT_EQ(sent_at_once("an event\n"), 9);
}

}  // namespace
}  // namespace bulkhead::egress
