#include "http/listen.h"

#include <gmock/gmock.h>

#include "base/testing.h"

namespace bulkhead::http {
namespace {

using ::testing::HasSubstr;
using ::testing::MatchesRegex;

TEST(ListenTest, BarePortMeansLoopback) {
  for (const char* address : {":0", "localhost:0", "127.0.0.1:0"}) {
    const TcpListener listener = Must(ListenTcp(address));
    EXPECT_THAT(listener.address, MatchesRegex(R"(127\.0\.0\.1:[1-9][0-9]*)"));
    EXPECT_EQ(fcntl(listener.socket.get(), F_GETFD), FD_CLOEXEC);
    EXPECT_THAT(ErrorOf(ListenTcp(listener.address)), HasSubstr("already in use"));
  }
}

TEST(ListenTest, TakesIpv6InBrackets) {
  const Result<TcpListener> listener = ListenTcp("[::1]:0");
  if (!listener && listener.error().system_error != 0) GTEST_SKIP() << "no IPv6 loopback";
  ASSERT_TRUE(listener);
  EXPECT_THAT(listener->address, MatchesRegex(R"(\[::1\]:[1-9][0-9]*)"));
}

TEST(ListenTest, RefusesWhatIsNoAddress) {
  for (const char* address : {"", "8080", ":", ":65536", ":-1", ":80x", "::1:0", "[::1]", "[]:0",
                              "127.1:0", "[127.0.0.1]:0", "name.invalid:0"}) {
    EXPECT_THAT(ErrorOf(ListenTcp(address)), HasSubstr("write it like")) << address;
  }
}

}  // namespace
}  // namespace bulkhead::http
