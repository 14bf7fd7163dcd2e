#include "pull/origin.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead::pull {
namespace {

using ::testing::HasSubstr;

std::string Judge(const std::string& target, const std::string& registry = "https://a.example",
                  const std::vector<std::string>& listed = {}) {
  return ErrorOf(CheckTarget(Must(OriginOf(target)), Must(OriginOf(registry)), listed));
}

constexpr const char* kAllowed = "(no error)";

TEST(OriginTest, SchemeHostAndPortAllCount) {
  const Origin origin = Must(OriginOf("https://a.example/v2/"));
  EXPECT_EQ(Must(OriginOf("HTTPS://A.example:443/other?x")), origin);
  for (const char* other : {"http://a.example:443/", "https://a.example:444/",
                            "https://b.a.example/", "https://a.example@b.example/"}) {
    EXPECT_NE(Must(OriginOf(other)), origin) << other;
  }
  for (const char* url : {"file:///etc/passwd", "ftp://a.example/", "a.example/x", ""}) {
    EXPECT_THAT(ErrorOf(OriginOf(url)), HasSubstr("not an HTTP address")) << url;
  }
}

TEST(OriginTest, PlainHttpIsForListedHosts) {
  EXPECT_EQ(Judge("https://cdn.example/"), kAllowed);
  for (const char* url : {"http://a.example/", "http://10.0.0.1/", "http://127.0.0.1.example/"}) {
    EXPECT_THAT(Judge(url), HasSubstr("images.plain_http")) << url;
    EXPECT_THAT(Judge(url, "http://localhost"), HasSubstr("images.plain_http")) << url;
  }
  EXPECT_EQ(Judge("http://a.example/", "https://a.example", {"a.example"}), kAllowed);
  EXPECT_EQ(Judge("http://a.example:5000/", "https://a.example", {"a.example:5000"}), kAllowed);
  EXPECT_NE(Judge("http://a.example:5000/", "https://a.example", {"a.example"}), kAllowed);
}

TEST(OriginTest, OnlyALocalRegistryLeadsToLoopback) {
  for (const char* url : {"http://127.0.0.2:1/", "https://LOCALHOST/", "http://a.localhost/",
                          "http://[::1]/", "http://[::ffff:127.0.0.1]/", "http://0x7f000001/"}) {
    EXPECT_THAT(Judge(url), HasSubstr("on this machine")) << url;
    EXPECT_EQ(Judge(url, "http://127.0.0.1:5000"), kAllowed) << url;
  }
}

}  // namespace
}  // namespace bulkhead::pull
