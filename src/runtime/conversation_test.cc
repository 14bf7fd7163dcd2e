#include "runtime/conversation.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/self.h"

namespace bulkhead {
namespace {

using testing::HasSubstr;

class ConversationTest : public testing::Test {
 protected:
  ConversationTest() {
    EXPECT_EQ(Say(wire::Hello{std::string(Version())}), "");
    conversation_.Start({.process = 1, .open_stdin = true, .window = 10});
  }

  // The error, or "".
  std::string Say(const wire::GuestMessage& message) {
    std::string frame;
    wire::AppendFrame(frame, message);
    return Hear(frame);
  }

  std::string Hear(std::string_view bytes) {
    const Result<> received =
        conversation_.Receive(bytes, [&](const wire::Data& data) { output_ += data.bytes; });
    return received ? "" : received.error().message;
  }

  Conversation conversation_;
  std::string output_;
};

TEST_F(ConversationTest, PassesOnOutputUpToItsCredit) {
  EXPECT_EQ(Say(wire::Data{{1, 1}, "0123456789"}), "");
  conversation_.Grant({1, 1}, 2);
  EXPECT_EQ(Say(wire::Data{{1, 1}, "ab"}), "");
  EXPECT_THAT(Say(wire::Data{{1, 1}, "c"}), HasSubstr("more output"));
  EXPECT_EQ(output_, "0123456789ab");
}

TEST_F(ConversationTest, RefusesOutputThatNobodyAskedFor) {
  EXPECT_THAT(Say(wire::Data{{2, 1}, "x"}), HasSubstr("unknown process"));
  EXPECT_THAT(Say(wire::Data{{1, 0}, "x"}), HasSubstr("unknown channel"));
  EXPECT_THAT(Say(wire::Data{{1, 3}, "x"}), HasSubstr("unknown channel"));
  EXPECT_THAT(Say(wire::Data{{1, 2}, ""}), HasSubstr("empty"));
  EXPECT_EQ(Say(wire::Data{{1, 2}, "y"}), "");
  EXPECT_EQ(output_, "y");
}

TEST_F(ConversationTest, NetworkMessagesNeedAHandlerThatTakesThem) {
  const wire::NetworkMessage lookup = wire::Lookup{"example.com"};
  EXPECT_THAT(Say(lookup), HasSubstr("before any command"));
  conversation_.HandleNetwork([](const auto&) { return Result<>(); });
  EXPECT_EQ(Say(lookup), "");
  conversation_.HandleNetwork([](const auto&) -> Result<> { return Fail(Code::kInvalid, "no"); });
  EXPECT_THAT(Say(lookup), HasSubstr("broke the protocol: no"));
}

TEST_F(ConversationTest, AProcessEndsOnceAndInAKnownWay) {
  EXPECT_THAT(Say(wire::Exited{.process = 1, .signal = 200}), HasSubstr("unknown way"));
  EXPECT_EQ(conversation_.ExitOf(1), nullptr);
  EXPECT_EQ(Say(wire::Exited{.process = 1, .code = 3}), "");
  EXPECT_THAT(Say(wire::Exited{.process = 1, .code = 0}), HasSubstr("twice"));
  EXPECT_EQ(conversation_.ExitOf(1)->code, 3);
}

TEST_F(ConversationTest, SendsInputOnlyAsTheAgentTakesIt) {
  const std::string chunk(wire::kMaxChunkBytes, 'x');
  size_t sent = 0;
  while (const size_t taken = conversation_.SendInput(1, chunk)) sent += taken;
  EXPECT_EQ(sent, wire::kStdinWindowBytes);

  EXPECT_EQ(Say(wire::Credit{{1, 0}, 5}), "");
  EXPECT_EQ(conversation_.SendInput(1, chunk), 0) << "the agent has read nothing yet";
  conversation_.outbox().clear();
  EXPECT_EQ(conversation_.SendInput(1, chunk), 5);
  EXPECT_THAT(Say(wire::Credit{{1, 0}, wire::kStdinWindowBytes + 1}), HasSubstr("never sent"));
}

TEST_F(ConversationTest, AnAgentThatNeverReadsCannotPileUpGrants) {
  std::string error;
  for (int round = 0; round < 2'000'000 && error.empty(); ++round) {
    error = Say(wire::Data{{1, 1}, "x"});
    conversation_.Grant({1, 1}, 1);
  }
  EXPECT_THAT(error, HasSubstr("stopped reading"));
}

TEST_F(ConversationTest, RefusesGarbageAndEscapesTheAgentsWords) {
  EXPECT_THAT(Say(wire::Fault{"\x1b[2J"}), HasSubstr("\\x1b[2J"));
  EXPECT_THAT(Say(wire::Hello{std::string(Version())}), HasSubstr("second greeting"));
  EXPECT_THAT(Hear("\xff\xff\xff\xff garbage"), HasSubstr("broke the protocol"));
}

TEST_F(ConversationTest, TakesOnlyTheAnswersThatItAskedFor) {
  EXPECT_THAT(Say(wire::Furnished{}), HasSubstr("unasked"));
  EXPECT_THAT(Say(wire::OutOfMemory{}), HasSubstr("unasked"));
  EXPECT_THAT(Say(wire::Collected{}), HasSubstr("unasked"));
  conversation_.Ask(wire::Furnish{});
  conversation_.Ask(wire::Collect{});
  EXPECT_EQ(Say(wire::Furnished{}) + Say(wire::OutOfMemory{}) + Say(wire::Collected{}), "");
  EXPECT_TRUE(conversation_.furnished() && conversation_.out_of_memory() &&
              conversation_.collected());
}

TEST_F(ConversationTest, IgnoresWhatCrossedAnAbandonment) {
  conversation_.Start({.process = 2, .window = 10});
  conversation_.Ask(wire::Abandon{2});
  conversation_.Grant({2, 1}, 1);
  EXPECT_EQ(Say(wire::Data{{2, 1}, "late"}) + Say(wire::Exited{.process = 2}), "");
  EXPECT_EQ(Say(wire::Data{{1, 1}, "kept"}), "");
  EXPECT_EQ(output_, "kept");
  EXPECT_THAT(Say(wire::Data{{3, 1}, "x"}), HasSubstr("unknown process"));
}

TEST_F(ConversationTest, AProcessStartsOnceAndAHoldIsAnsweredOnce) {
  EXPECT_THAT(Say(wire::Spawned{1, -1}), HasSubstr("without a pid"));
  EXPECT_EQ(Say(wire::Spawned{1, 7}), "");
  EXPECT_THAT(Say(wire::Spawned{1, 8}), HasSubstr("twice"));
  EXPECT_EQ(conversation_.PidOf(1), 7);
  conversation_.Ask(wire::Hold{true});
  EXPECT_EQ(Say(wire::Held{}), "");
  EXPECT_THAT(Say(wire::Held{}), HasSubstr("unasked"));
}

TEST(GreetingTest, NamesAnotherVersion) {
  Conversation conversation;
  std::string frame;
  wire::AppendFrame(frame, wire::GuestMessage(wire::Hello{"9.9"}));
  const Result<> received = conversation.Receive(frame, nullptr);
  ASSERT_FALSE(received);
  EXPECT_THAT(received.error().message, HasSubstr("9.9"));
  EXPECT_FALSE(conversation.hello());
}

}  // namespace
}  // namespace bulkhead
