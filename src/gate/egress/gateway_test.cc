// The gateway under an agent that does not keep to the protocol, with a server on loopback.
#include "gate/egress/gateway.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <boost/asio/io_context.hpp>

#include "base/testing.h"

namespace bulkhead::egress {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class GatewayTest : public testing::Test {
 protected:
  GatewayTest() : listener_(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    CHECK(bind(listener_.get(), generic, size) == 0 && listen(listener_.get(), 8) == 0 &&
          getsockname(listener_.get(), generic, &size) == 0);
    port_ = ntohs(address.sin_port);
    const std::string server = fmt::format("127.0.0.1:{}", port_);
    const EgressConfig config{.allow_private = {Must(AddressRange::Parse(server))},
                              .max_connections = 2};
    const auto policy = std::make_shared<Policy>(Policy::ForCommands({.allow = {server}}, config));
    const auto hear = [this](const wire::NetworkMessage& message) {
      if (const auto* data = std::get_if<wire::StreamData>(&message)) heard_ += data->bytes;
      resets_ += std::holds_alternative<wire::StreamReset>(message) ? 1 : 0;
    };
    gateway_ = std::make_shared<Gateway>(
        Passage{workers_, policy, {}, {kGiB, LogRateLimit(kGiB)}, Tally(false)},
        StreamHub::Link{hear, [this] { return congested_; }});
  }

  // No connection may outlive its gateway's stop.
  ~GatewayTest() override {
    gateway_->Stop();
    RunUntil([&] { return gateway_.use_count() == 1; });
  }

  void RunUntil(const std::function<bool()>& done) {
    const Clock::time_point deadline = Clock::now() + 60s;
    while (!done()) {
      CHECK(Clock::now() < deadline);
      loop_.restart();
      loop_.run_for(1ms);
    }
  }

  std::string Say(const wire::NetworkMessage& message) {
    const Result<> received = gateway_->Receive(message);
    return received ? "" : received.error().message;
  }

  Fd Accept() {
    Fd peer;
    RunUntil([&] {
      peer = Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      return static_cast<bool>(peer);
    });
    return peer;
  }

  asio::io_context loop_;
  Workers workers_{loop_.get_executor(), 1};
  Fd listener_;
  uint16_t port_ = 0;
  std::string heard_;
  int resets_ = 0;
  bool congested_ = false;
  std::shared_ptr<Gateway> gateway_;
};

TEST_F(GatewayTest, RefusesWhatTheProtocolForbids) {
  EXPECT_EQ(Say(wire::Connect{3}), "");
  EXPECT_THAT(Say(wire::Connect{3}), HasSubstr("number"));
  EXPECT_THAT(Say(wire::Connect{4}), HasSubstr("number"));
  EXPECT_THAT(Say(wire::Connect{5, "a\nb", 80}), HasSubstr("malformed name"));
  EXPECT_EQ(Say(wire::StreamData{3, std::string(wire::kStreamWindowBytes, 'x')}), "");
  EXPECT_THAT(Say(wire::StreamData{3, "x"}), HasSubstr("no room"));
  EXPECT_THAT(Say(wire::StreamCredit{3, UINT32_MAX}), HasSubstr("never sent"));
  EXPECT_THAT(Say(wire::OpenProxy{}), HasSubstr("only the daemon"));
  EXPECT_EQ(Say(wire::StreamData{99, "crossed with a reset"}), "");
}

TEST_F(GatewayTest, JudgesAConnectionThatNoLookupCameBefore) {
  EXPECT_EQ(Say(wire::Connect{1, "localhost", port_}), "");
  RunUntil([&] { return resets_ == 1; });
  EXPECT_EQ(gateway_->passage().tally.Counts().at(0).verdict, "denied");
  EXPECT_EQ(Say(wire::Connect{3, "127.0.0.1", port_}), "");
  Must(WriteAll(Accept(), "hello"));
  RunUntil([&] { return heard_ == "hello"; });
}

TEST_F(GatewayTest, AStopClosesSocketsBeforeItReturns) {
  EXPECT_EQ(Say(wire::Connect{1, "127.0.0.1", port_}), "");
  const Fd peer = Accept();
  char byte = 0;
  EXPECT_EQ(recv(peer.get(), &byte, 1, MSG_DONTWAIT), -1);
  gateway_->Stop();
  EXPECT_EQ(recv(peer.get(), &byte, 1, 0), 0);
  EXPECT_EQ(Say(wire::Connect{3, "127.0.0.1", port_}), "");
  RunUntil([&] { return gateway_.use_count() == 1; });
  EXPECT_LT(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC), 0);
}

TEST_F(GatewayTest, CreditIsNoUseToAnAgentThatDoesNotRead) {
  congested_ = true;
  EXPECT_EQ(Say(wire::Connect{1, "127.0.0.1", port_}), "");
  Must(WriteAll(Accept(), "hello"));
  RunUntil([&] { return gateway_->passage().meter.used == 5; });
  loop_.poll();
  EXPECT_EQ(heard_, "");
  congested_ = false;
  gateway_->OnRoom();
  RunUntil([&] { return heard_ == "hello"; });
}

TEST_F(GatewayTest, AnAnswerMayComeBeforeTheUploadEnds) {
  EXPECT_EQ(Say(wire::Connect{1}), "");
  const std::string head =
      fmt::format("PUT http://127.0.0.1:{}/ HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc", port_);
  EXPECT_EQ(Say(wire::StreamData{1, head}), "");
  const Fd peer = Accept();
  Must(WriteAll(peer, "HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n"));
  RunUntil([&] { return heard_.ends_with("Connection: close\r\n\r\n"); });
  EXPECT_THAT(heard_, HasSubstr("413 No"));
  EXPECT_EQ(Say(wire::StreamReset{1}), "");
  RunUntil([&] { return gateway_.use_count() == 1; });
}

}  // namespace
}  // namespace bulkhead::egress
