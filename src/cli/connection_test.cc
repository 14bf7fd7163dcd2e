#include "cli/connection.h"

#include <gmock/gmock.h>

#include <thread>

#include "base/testing.h"
#include "cli/address.h"
#include "cli/attach.h"
#include "cli/fields.h"

namespace bulkhead::cli {
namespace {

using ::testing::HasSubstr;

// A peer that sends `answer` and hangs up. Each read gets exactly one piece of it.
class Replay {
 public:
  explicit Replay(std::string answer, size_t piece = 4096) {
    FdPair pair = Must(MakeSocketPair(SOCK_SEQPACKET));
    connection_.emplace(std::move(pair.first));
    writer_ = std::jthread([answer = std::move(answer), piece, peer = std::move(pair.second)] {
      for (size_t at = 0; at < answer.size(); at += piece) {
        send(peer.get(), &answer[at], std::min(piece, answer.size() - at), MSG_NOSIGNAL);
      }
    });
  }

  Connection& connection() { return *connection_; }

  Result<std::string> Next() {
    ASSIGN_OR_RETURN(const int status, connection_->ReadHead());
    ASSIGN_OR_RETURN(const std::string body, connection_->ReadBodyText(SIZE_MAX));
    return fmt::format("{} {}", status, body);
  }

 private:
  std::jthread writer_;
  std::optional<Connection> connection_;  // Closed first, which releases the writer.
};

const std::string kOk = "HTTP/1.1 200 OK\r\n";
const std::string kChunked = kOk + "Transfer-Encoding: Chunked\r\n\r\n";

TEST(ConnectionTest, ReadsEveryFramingWhereverItIsSplit) {
  const std::string answers = "HTTP/1.1 100 Continue\r\n\r\n" + kChunked +
                              "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nTrailer: t\r\n\r\n"
                              "HTTP/1.1 404 No\r\ncontent-length:  3 \r\n\r\nxyz" +
                              kOk + "Content-Length: 0\r\n\r\n" + kOk + "\r\nto the end";
  for (const size_t piece : {1, 2, 7, 4096}) {
    Replay replay(answers, piece);
    for (const char* expected : {"200 ab0123456789", "404 xyz", "200 "}) {
      EXPECT_EQ(Must(replay.Next()), expected);
      EXPECT_TRUE(replay.connection().reusable());
    }
    EXPECT_EQ(Must(replay.Next()), "200 to the end");
    EXPECT_FALSE(replay.connection().reusable());
  }
}

TEST(ConnectionTest, NoPrefixOfAnAnswerPassesForTheWhole) {
  for (const std::string& whole :
       {kChunked + "2\r\nab\r\n0\r\n\r\n", kOk + "Content-Length: 2\r\n\r\nab"}) {
    EXPECT_EQ(Must(Replay(whole).Next()), "200 ab");
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_THAT(ErrorOf(Replay(whole.substr(0, size)).Next()), HasSubstr("lost")) << size;
    }
  }
}

TEST(ConnectionTest, RefusesWhatIsNotHttp) {
  for (const std::string& answer :
       {std::string("220 mail.example.com\r\n"), std::string(100'000, 'x'), kOk + "junk\r\n\r\n",
        kOk + "Content-Length: -1\r\n\r\n", kOk + "Transfer-Encoding: gzip\r\n\r\n",
        kChunked + "zz\r\n", kChunked + "1\r\nab\r\n", kChunked + "fffffffffffffffff\r\n"}) {
    EXPECT_THAT(ErrorOf(Replay(answer).Next()), HasSubstr("not valid HTTP"));
  }
}

TEST(ConnectionTest, AnEarlyAnswerEndsTheUploadAndCanBeRead) {
  FdPair pair = Must(MakeSocketPair(SOCK_STREAM));
  Connection connection(std::move(pair.first));
  EXPECT_TRUE(connection.SendChunk("first"));
  Must(WriteAll(pair.second, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"));
  EXPECT_FALSE(connection.SendChunk("second"));
  EXPECT_FALSE(connection.Send(std::string(8 << 20, 'x')));
  EXPECT_EQ(Must(connection.ReadHead()), 413);
  EXPECT_FALSE(connection.reusable());
}

// What the handlers saw, and then the final result's id.
Result<std::string> Attach(const std::string& frames, size_t piece) {
  Replay replay(kOk + "\r\n" + frames, piece);
  Must(replay.connection().ReadHead());
  std::string seen;
  const AttachHandlers handlers{
      [&](FrameKind, std::string_view bytes) { return seen += bytes, Result<>(); },
      [&](FrameKind, const json::value& event) { return seen += JsonText(event), Result<>(); }};
  ASSIGN_OR_RETURN(const json::value result, ReadAttachStream(replay.connection(), handlers));
  return seen + Text(result, "id");
}

TEST(AttachTest, DeliversFramesAndSkipsUnknownKinds) {
  const std::string logs =
      EncodeFrame(FrameKind::kJob, 1, 0, "{}") + EncodeFrame(FrameKind::kStdout, 1, 1, "caf\xc3") +
      EncodeFrame(static_cast<FrameKind>(99), 1, 1, "later") +
      EncodeFrame(FrameKind::kStdout, 1, 1, "") + EncodeFrame(FrameKind::kStdout, 1, 1, "\xa9");
  const std::string last = EncodeFrame(FrameKind::kResult, 1, 0, R"({"id": "j"})");
  for (const size_t piece : {1, 5, 4096}) EXPECT_EQ(Must(Attach(logs + last, piece)), "{}caféj");
  EXPECT_EQ(Must(Attach(logs, 4096)), "{}café");
  for (size_t size = 1; size < last.size(); ++size) {
    EXPECT_THAT(ErrorOf(Attach(logs + last.substr(0, size), 4096)), HasSubstr("cut short"));
  }
}

TEST(UrlTest, SplitsHostPortAndPrefix) {
  const Endpoint full = Must(ParseUrl("HTTP://[::1]:8080/a/b/"));
  EXPECT_EQ(full.host, "::1");
  EXPECT_EQ(full.port, "8080");
  EXPECT_EQ(full.authority, "[::1]:8080");
  EXPECT_EQ(full.prefix, "/a/b");
  EXPECT_EQ(Must(ParseUrl("http://example.com/")).port, "80");
  EXPECT_EQ(Must(ParseUrl("unix:///run/a.sock")).socket_path, "/run/a.sock");
  EXPECT_FALSE(full.tls);
  const Endpoint secure = Must(ParseUrl("https://example.com"));
  EXPECT_TRUE(secure.tls);
  EXPECT_EQ(secure.port, "443");
  for (const char* url : {"example.com:80", "http://", "http://a:0", "http://a:65536", "http://a:x",
                          "http://a/b\r\nc", "http://me:secret@a", "unix://relative"}) {
    EXPECT_FALSE(ParseUrl(url)) << url;
  }
}

TEST(UrlTest, EncodesWhatWouldChangeARoute) {
  EXPECT_EQ(PercentEncoded("a b/é?%.txt", "/"), "a%20b/%C3%A9%3F%25.txt");
  EXPECT_EQ(PercentEncoded("../a&b"), "..%2Fa%26b");
}

}  // namespace
}  // namespace bulkhead::cli
