#include "http/server.h"

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <boost/asio/io_context.hpp>

#include "base/rollback.h"
#include "base/testing.h"
#include "http/listen.h"
#include "loop/signal.h"

namespace bulkhead::http {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr std::string_view kGet = "GET / HTTP/1.1\r\n\r\n";
constexpr std::string_view kLastGet = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";
constexpr std::string_view kChunkedPost = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
constexpr size_t kMoreThanSocketsHold = 16 << 20;
constexpr size_t kSomeLength = 60'000;

// Answers with the body in angle brackets.
Task<> Echo(Exchange& exchange) {
  const Result<std::string> body = co_await exchange.ReadBody(10);
  std::ignore = body ? co_await exchange.Respond(200, {}, "<" + *body + ">")
                     : co_await exchange.RespondError(body.error());
}

// The server and its clients take turns on one thread. The parameter is the address family.
class ServerTest : public ::testing::TestWithParam<int> {
 public:
  // Handlers.
  Task<> Stream(Exchange& exchange) {
    exchange.Begin(200, {});
    Must(co_await exchange.Write("first"));
    Must(co_await exchange.Write(""));
    if (exchange.request().target.path.empty()) Must(co_await exchange.End("the very last"));
  }
  Task<> SendFile(Exchange& exchange) {
    const Fd file = Must(folder.dir().OpenBeneath("file", O_RDONLY));
    exchange.Begin(200, {}, kMoreThanSocketsHold);
    outcome = co_await exchange.WriteFile(file, 1, kMoreThanSocketsHold);
    if (*outcome) Must(co_await exchange.End());
  }
  Task<> AwaitHangUp(Exchange& exchange) {
    exchange.OnDisconnect([this] {
      ++disconnects;
      changed.Notify();
    });
    current = &exchange;
    co_await changed.Until([this] { return disconnects > 0; });
    std::ignore = co_await exchange.Respond(200, {}, "<>");
  }
  Task<> ReadPatiently(Exchange& exchange) {
    current = &exchange;
    const Result<std::string_view> piece = co_await exchange.ReadSome(Patience::kUnlimited);
    Must(co_await exchange.Respond(200, {}, piece ? *piece : CodeName(piece.error().code)));
  }
  Task<> AnswerAwkwardly(Exchange& exchange) {
    const std::string& route = exchange.request().target.path.at(0);
    if (route == "inject") Must(co_await exchange.Respond(200, {{"A", "1\r\nB: 2"}}, "<>"));
    if (route == "busy") Must(co_await exchange.RespondError({Code::kBusy, "a \"b\"\n"}));
    if (route == "short") {
      exchange.Begin(200, {}, 5);
      Must(co_await exchange.Write("12"));
      outcome = co_await exchange.End("3");
    }
  }
  Task<> AnswerAtSomeLength(Exchange& exchange) {
    ++answers;
    std::ignore = co_await exchange.Respond(200, {}, std::string(kSomeLength, 'x'));
  }
  Task<> ReadAtLength(Exchange& exchange) {
    const Result<std::string> body = co_await exchange.ReadBody(100);
    std::ignore = body ? co_await exchange.Respond(200, {}, fmt::format("{{{}}}", body->size()))
                       : co_await exchange.RespondError(body.error());
  }
  Task<> ReadUntilCut(Exchange& exchange) {
    exchange.OnDisconnect([this] {
      ++disconnects;
      changed.Notify();
    });
    current = &exchange;
    const Result<std::string_view> piece = co_await exchange.ReadSome(Patience::kUnlimited);
    outcome = piece ? Result<>() : Failure(piece.error());
    co_await changed.Until([this] { return disconnects > 0; });
  }
  Task<> NamePeerAndCut(Exchange& exchange) {
    ++answers;
    std::ignore = co_await exchange.Respond(200, {}, "<" + exchange.peer() + ">");
    exchange.Cut();
  }

  void Start(Handler handler = Echo) {
    options.fixed_headers = {{"Bulkhead-Version", "9"}};
    server.emplace(loop.get_executor(), options, std::move(handler));
    Listen();
  }
  void Start(Task<> (ServerTest::*handler)(Exchange&)) { Start(std::bind_front(handler, this)); }

  void Listen() {
    Fd listener = GetParam() == AF_UNIX ? Socket() : Must(ListenTcp(":0")).socket;
    auto* name = reinterpret_cast<sockaddr*>(&address);
    if (GetParam() == AF_UNIX) {
      // Given only a family, the kernel picks an unused abstract name.
      address.ss_family = AF_UNIX;
      CHECK(bind(listener.get(), name, sizeof(sa_family_t)) == 0);
      CHECK(listen(listener.get(), 16) == 0);
    }
    address_size = sizeof address;
    CHECK(getsockname(listener.get(), name, &address_size) == 0);
    Must(server->Accept(std::move(listener)));
  }

  static Fd Socket() { return Fd(socket(GetParam(), SOCK_STREAM | SOCK_CLOEXEC, 0)); }
  bool Dial(const Fd& client) {
    return connect(client.get(), reinterpret_cast<sockaddr*>(&address), address_size) == 0;
  }
  Fd Connect(std::string_view request) {
    Fd client = Socket();
    CHECK(Dial(client));
    Send(client, request);
    return client;
  }

  void RunUntil(const std::function<bool()>& ready) {
    for (const auto deadline = Clock::now() + 60s; !ready();) {
      CHECK(Clock::now() < deadline);
      loop.restart();
      loop.run_one_for(1ms);
    }
  }
  // Gives the server the chance to do something that it should not.
  void RunAWhile() {
    loop.restart();
    loop.run_for(50ms);
  }
  void RunUntilConnections(size_t count) {
    RunUntil([&] { return server->connection_count() == count; });
  }

  void Send(const Fd& client, std::string_view bytes) {
    RunUntil([&] {
      const ssize_t sent =
          send(client.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      CHECK(sent >= 0 || errno == EAGAIN);
      bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
      return bytes.empty();
    });
  }
  // Reads until the text ends with `ending`, or else until the server closes.
  std::string Read(const Fd& client, std::string_view ending = "never") {
    std::string text;
    std::vector<char> buffer(1 << 18);
    RunUntil([&] {
      const ssize_t got = recv(client.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
      if (got > 0) text.append(buffer.data(), static_cast<size_t>(got));
      return got == 0 || (got < 0 && errno != EAGAIN) || text.ends_with(ending);
    });
    return text;
  }
  std::string Ask(std::string_view request, std::string_view ending = "never") {
    return Read(Connect(request), ending);
  }
  static bool IsSilent(const Fd& client) {
    pollfd event{.fd = client.get(), .events = POLLIN};
    return poll(&event, 1, 0) == 0;
  }

  TempDir folder;
  asio::io_context loop;
  ServerOptions options{.keep_alive_timeout = 1h};
  std::optional<Server> server;
  sockaddr_storage address{};
  socklen_t address_size = 0;
  Signal changed;
  Exchange* current = nullptr;
  std::optional<Result<>> outcome;
  int disconnects = 0;
  int answers = 0;
};

INSTANTIATE_TEST_SUITE_P(UnixAndTcp, ServerTest, ::testing::Values(AF_UNIX, AF_INET));

TEST_P(ServerTest, AnswersSuccessiveAndPipelinedRequestsOnOneConnection) {
  Start();
  const Fd client = Connect("POST / HTTP/1.1\r\ncontent-length: 2\r\n\r\nhi");
  const std::string first = Read(client, ">");
  EXPECT_THAT(first, StartsWith("HTTP/1.1 200 OK\r\n"));
  EXPECT_THAT(first, EndsWith("\r\nBulkhead-Version: 9\r\nContent-Length: 4\r\n\r\n<hi>"));

  Send(client, fmt::format("{}1\r\na\r\n2\r\nbc\r\n0\r\n\r\nHEAD / HTTP/1.1\r\n\r\n{}",
                           kChunkedPost, kLastGet));
  const std::string rest = Read(client);
  EXPECT_THAT(rest, HasSubstr("<abc>HTTP/1.1 200"));
  EXPECT_THAT(rest, HasSubstr("Content-Length: 2\r\n\r\nHTTP/1.1 200"));
  EXPECT_THAT(rest, EndsWith("Connection: close\r\n\r\n<>"));
}

TEST_P(ServerTest, RefusesBadRequestsInTheErrorShapeOfTheApi) {
  Start();
  const Pairs cases{{"nonsense\r\n\r\n", "400"},
                    {"GET zz HTTP/1.1\r\n\r\n", "400"},
                    {std::string(kChunkedPost) + "x\r\n", "400"},
                    {std::string(kChunkedPost) + "b\r\n01234567890\r\n", "413"},
                    {"GET / HTTP/1.1\r\nA: " + std::string(40'000, 'a') + "\r\n\r\n", "431"}};
  for (const auto& [request, status] : cases) {
    const std::string answer = Ask(request);
    EXPECT_THAT(answer, StartsWith("HTTP/1.1 " + status));
    EXPECT_THAT(answer, HasSubstr("Bulkhead-Version: 9"));
    EXPECT_THAT(answer, HasSubstr("\r\n\r\n{\"error\":{\"code\":\""));
  }
  EXPECT_THAT(Ask(std::string(kChunkedPost) + "a\r\n0123456789\r\n0\r\n\r\n", ">"),
              EndsWith("<0123456789>"));
}

TEST_P(ServerTest, AsksForTheBodyOnlyWhenItIsWanted) {
  Start();
  const std::string head = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: ";
  const Fd client = Connect(head + "2\r\n\r\n");
  EXPECT_EQ(Read(client, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  Send(client, "ok");
  EXPECT_THAT(Read(client, ">"), EndsWith("<ok>"));
  EXPECT_THAT(Ask(head + "11\r\n\r\n"), StartsWith("HTTP/1.1 413"));
}

TEST_P(ServerTest, LetsAClientFinishAnUploadThatWasRefused) {
  Start();
  const std::string answer =
      Ask(fmt::format("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", kMoreThanSocketsHold,
                      std::string(kMoreThanSocketsHold, 'x')));
  EXPECT_THAT(answer, StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(answer, HasSubstr("Connection: close"));
}

TEST_P(ServerTest, KeepsHandlersMistakesFromCorruptingTheResponse) {
  Start(&ServerTest::AnswerAwkwardly);
  EXPECT_THAT(Ask("GET /inject HTTP/1.0\r\n\r\n"), HasSubstr("\r\nA: 1  B: 2\r\n"));
  EXPECT_THAT(Ask("GET /silent HTTP/1.0\r\n\r\n"), StartsWith("HTTP/1.1 500"));
  const std::string busy = Ask("GET /busy HTTP/1.0\r\n\r\n");
  EXPECT_THAT(busy, HasSubstr("Retry-After: 1"));
  EXPECT_THAT(busy, HasSubstr(R"({"error":{"code":"busy","message":"a \"b\"\\)"));
  EXPECT_THAT(Ask("GET /short HTTP/1.1\r\n\r\n"), EndsWith("\r\n\r\n12"));
  EXPECT_THAT(ErrorOf(*outcome), HasSubstr("declared length"));
}

TEST_P(ServerTest, EndsAStreamOnlyIfItsHandlerDoes) {
  Start(&ServerTest::Stream);
  EXPECT_THAT(Ask(kLastGet), EndsWith("\r\n\r\n5\r\nfirst\r\nd\r\nthe very last\r\n0\r\n\r\n"));
  EXPECT_THAT(Ask("GET /abandon HTTP/1.1\r\n\r\n"), EndsWith("chunked\r\n\r\n5\r\nfirst\r\n"));
  EXPECT_THAT(Ask("GET / HTTP/1.0\r\n\r\n"), EndsWith("close\r\n\r\nfirstthe very last"));
}

TEST_P(ServerTest, SendsAFileToAClientThatPauses) {
  const std::string content = RandomBytes(kMoreThanSocketsHold + 2);
  folder.Write("file", content);
  options.write_timeout = std::nullopt;
  Start(&ServerTest::SendFile);
  const Fd client = Connect(kLastGet);
  RunAWhile();
  EXPECT_FALSE(outcome);
  EXPECT_TRUE(Read(client).ends_with("\r\n\r\n" + content.substr(1, kMoreThanSocketsHold)));

  folder.Write("file", "short");
  Ask(kGet);
  EXPECT_THAT(ErrorOf(*outcome), HasSubstr("a file ended"));
}

TEST_P(ServerTest, CutsOffAClientThatStallsPastTheWriteTimeout) {
  folder.Write("file", std::string(kMoreThanSocketsHold + 1, 'x'));
  options.write_timeout = 5ms;
  Start(&ServerTest::SendFile);
  const Fd client = Connect(kGet);
  RunUntil([&] { return outcome.has_value(); });
  EXPECT_THAT(ErrorOf(*outcome), HasSubstr("stopped reading"));
  EXPECT_LT(Read(client).size(), kMoreThanSocketsHold);
}

TEST_P(ServerTest, BoundsEveryKindOfSilence) {
  options.head_timeout = options.body_timeout = options.keep_alive_timeout =
      options.linger_timeout = 5ms;
  Start();
  const Fd in_head = Connect("GET / HT");
  const Fd in_body = Connect(kChunkedPost);
  const Fd between = Connect(kGet);
  EXPECT_THAT(Read(in_head), StartsWith("HTTP/1.1 408"));
  EXPECT_THAT(Read(in_body), StartsWith("HTTP/1.1 408"));
  EXPECT_THAT(Read(between), EndsWith("<>"));
  RunUntilConnections(0);
}

TEST_P(ServerTest, PatientReadOutlastsTheBodyTimeoutUntilCancelled) {
  options.body_timeout = 1ms;
  Start(&ServerTest::ReadPatiently);
  const Fd late = Connect(kChunkedPost);
  RunAWhile();
  Send(late, "4\r\nlate\r\n");
  EXPECT_THAT(Read(late), EndsWith("late"));

  current = nullptr;
  const Fd silent = Connect(kChunkedPost);
  RunUntil([&] { return current != nullptr; });
  current->CancelReads();
  EXPECT_THAT(Read(silent), EndsWith("cancelled"));
}

TEST_P(ServerTest, ReportsAHangUpButNotPipeliningOrAUnixHalfClose) {
  Start(&ServerTest::AwaitHangUp);
  Fd client = Connect(kGet);
  RunUntil([&] { return current != nullptr; });
  Send(client, "GET /more");
  if (GetParam() == AF_UNIX) shutdown(client.get(), SHUT_WR);
  RunAWhile();
  EXPECT_EQ(disconnects, 0);
  client.Reset();
  RunUntilConnections(0);
  EXPECT_EQ(disconnects, 1);
}

TEST_P(ServerTest, ReportsAHangUpThatCameFirstButNoneAfterTheHandler) {
  Start(&ServerTest::AwaitHangUp);
  Connect(kGet);
  RunUntil([&] { return disconnects == 1; });
  EXPECT_THAT(Ask(kGet, ">"), EndsWith("<>"));
  RunUntilConnections(0);
  EXPECT_EQ(disconnects, 1);
}

TEST_P(ServerTest, DrainsTheBacklogWhenItStopsAndTakesANewListener) {
  Start();
  std::vector<size_t> counts;
  server->OnConnectionCount([&](size_t count) { counts.push_back(count); });
  const Fd first = Connect(kGet);
  const Fd second = Connect("");
  server->StopAccepting();
  EXPECT_EQ(server->connection_count(), 2);
  EXPECT_FALSE(Dial(Socket()));
  EXPECT_THAT(Read(first), EndsWith("Connection: close\r\n\r\n<>"));
  server->CloseIdle();
  Send(second, kGet);
  EXPECT_THAT(Read(second), EndsWith("<>"));
  EXPECT_THAT(counts, ElementsAre(1, 2, 1, 0));

  Listen();
  EXPECT_THAT(Ask(kGet, ">"), Not(HasSubstr("Connection: close")));
  EXPECT_THAT(ErrorOf(server->Accept(Socket())), HasSubstr("not listening"));
}

TEST_P(ServerTest, AtItsLimitClosesIdleConnectionsAndSparesBusyOnes) {
  options.max_connections = 1;
  Start();
  const Fd busy = Connect(kChunkedPost);
  const Fd waiting = Connect(kGet);
  RunAWhile();
  EXPECT_TRUE(IsSilent(busy));
  EXPECT_TRUE(IsSilent(waiting));
  Send(busy, "0\r\n\r\n");
  EXPECT_THAT(Read(busy), EndsWith("<>"));
  EXPECT_THAT(Read(waiting, ">"), EndsWith("<>"));
}

TEST_P(ServerTest, AtItsLimitClosesTheLongestDawdlerOnlyAfterItsGrace) {
  options.max_connections = 2;
  options.head_timeout = 1h;
  for (const Clock::duration grace : {Clock::duration(1h), Clock::duration(0)}) {
    options.crowded_grace = grace;
    Start();
    const Fd oldest = Connect("GET / HT");
    RunAWhile();
    RunUntilConnections(1);
    const Fd newer = Connect("");
    RunUntilConnections(2);
    RunAWhile();
    EXPECT_TRUE(IsSilent(oldest));
    const Fd waiting = Connect(kGet);
    if (grace == 1h) {
      RunAWhile();
      EXPECT_TRUE(IsSilent(oldest) && IsSilent(waiting));
    } else {
      EXPECT_THAT(Read(waiting, ">"), EndsWith("<>"));
      EXPECT_EQ(Read(oldest), "");
    }
  }
}

TEST_P(ServerTest, AtItsLimitClosesALingeringConnection) {
  options.max_connections = 1;
  options.linger_timeout = 1h;
  options.crowded_grace = 1ms;
  Start();
  const Fd refused = Connect("POST / HTTP/1.1\r\nContent-Length: 99\r\n\r\n");
  EXPECT_THAT(Read(refused), StartsWith("HTTP/1.1 413"));
  EXPECT_EQ(server->connection_count(), 1);
  EXPECT_THAT(Ask(kLastGet), EndsWith("<>"));
}

TEST_P(ServerTest, AtItsLimitEndsAConnectionThatIsNeverIdle) {
  options.max_connections = 1;
  options.head_timeout = options.crowded_grace = 1h;
  Start();
  Fd eager = Connect(std::string(kGet) + "G");
  EXPECT_THAT(Read(eager, ">"), Not(HasSubstr("Connection: close")));
  const Fd waiting = Connect(kGet);
  RunAWhile();
  Send(eager, std::string(kGet.substr(1)) + "G");
  EXPECT_THAT(Read(eager, ">"), HasSubstr("Connection: close"));
  eager.Reset();
  EXPECT_THAT(Read(waiting, ">"), EndsWith("<>"));
}

TEST_P(ServerTest, AtItsLimitClosesAClientThatLeavesShortAnswersUnread) {
  options.max_connections = 1;
  options.write_timeout = std::nullopt;
  options.crowded_grace = 1ms;
  Start(&ServerTest::AnswerAtSomeLength);
  std::string requests;
  for (size_t size = 0; size < kMoreThanSocketsHold; size += kSomeLength) requests += kGet;
  const Fd deaf = Connect(requests);
  RunUntil([&] { return answers > 0; });
  for (int before = 0; std::exchange(before, answers) != answers;) RunAWhile();
  EXPECT_THAT(Ask(kLastGet), StartsWith("HTTP/1.1 200"));
}

TEST_P(ServerTest, EndsABodyThatTricklesButNotOneThatKeepsUpTheRate) {
  options.body_timeout = 1s;
  for (const size_t rate : {size_t{1'000'000}, size_t{1}}) {
    options.min_body_rate = rate;
    Start(&ServerTest::ReadAtLength);
    const Fd client = Connect(kChunkedPost);
    for (int piece = 0; piece < 26 && IsSilent(client); ++piece) {
      Send(client, "1\r\nx\r\n");
      RunAWhile();
    }
    Send(client, "0\r\n\r\n");
    EXPECT_THAT(Read(client, "}"), HasSubstr(rate == 1 ? "{26}" : "under 1000000 bytes a second"));
  }
}

TEST_P(ServerTest, CutFailsAWaitingReadAndReportsAHangUp) {
  Start(&ServerTest::ReadUntilCut);
  const Fd client = Connect(kChunkedPost);
  RunUntil([&] { return current != nullptr; });
  Send(client, "4\r\nlate\r\n");
  current->Cut();
  RunUntilConnections(0);
  EXPECT_FALSE(*outcome);
  EXPECT_EQ(disconnects, 1);
  EXPECT_EQ(Read(client), "");
}

TEST_P(ServerTest, CutDropsPipelinedRequestsAndPeerNamesTheClient) {
  Start(&ServerTest::NamePeerAndCut);
  EXPECT_THAT(Ask(std::string(kGet) + std::string(kGet)),
              EndsWith(GetParam() == AF_UNIX ? "<>" : "<127.0.0.1>"));
  EXPECT_EQ(answers, 1);
}

TEST_P(ServerTest, SurvivesRunningOutOfDescriptors) {
  Start();
  const Fd client = Connect(kLastGet);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  {
    const Rollback restore([&] { setrlimit(RLIMIT_NOFILE, &usual); });
    const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    RunAWhile();
  }
  EXPECT_TRUE(IsSilent(client));
  EXPECT_THAT(Read(client), EndsWith("<>"));
}

TEST_P(ServerTest, OpensOnlyDescriptorsThatCloseOnExec) {
  const auto inheritable = [] {
    int count = 0;
    for (int number = 0; number < 256; ++number) count += fcntl(number, F_GETFD) == 0 ? 1 : 0;
    return count;
  };
  const int before = inheritable();
  Start();
  const Fd client = Connect(kGet);
  RunUntilConnections(1);
  EXPECT_EQ(inheritable(), before);
}

TEST_P(ServerTest, DestructionEndsEveryHandlerAndLeavesTheLoopNoWork) {
  Start(&ServerTest::AwaitHangUp);
  const Fd silent = Connect("");
  const Fd waiting = Connect(kGet);
  RunUntil([&] { return current != nullptr; });
  server.reset();
  RunUntil([&] { return loop.stopped(); });
  EXPECT_EQ(disconnects, 1);
  EXPECT_EQ(Read(silent) + Read(waiting), "");
}

}  // namespace
}  // namespace bulkhead::http
