#include <gmock/gmock.h>
#include <sys/socket.h>

#include "base/testing.h"
#include "wire/frames.h"
#include "wire/guest_protocol.h"
#include "wire/packets.h"

namespace bulkhead::wire {
namespace {

TEST(CodecTest, RefusesAMessageThatIsCutShortOrPadded) {
  const std::string bytes = Encode(HostMessage(Exec{.arguments = {"a", "bc"}, .groups = {4}}));
  EXPECT_THAT(std::get<Exec>(Must(Decode<HostMessage>(bytes))).arguments,
              ::testing::ElementsAre("a", "bc"));
  for (size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_FALSE(Decode<HostMessage>(bytes.substr(0, length))) << length;
  }
  EXPECT_FALSE(Decode<HostMessage>(bytes + "x"));
}

TEST(CodecTest, DoesNotBelieveACountOrAKind) {
  EXPECT_FALSE(Decode<std::vector<std::string>>("\xff\xff\xff\xff"));
  EXPECT_FALSE(Decode<GuestMessage>("\x7f"));
}

TEST(FrameReaderTest, ReadsFramesFedAByteAtATime) {
  std::string stream;
  AppendFrame(stream, std::string("first"));
  AppendFrame(stream, std::string("second"));
  FrameReader reader(100);
  std::vector<std::string> seen;
  for (const char byte : stream) {
    reader.Feed({&byte, 1});
    if (auto message = Must(reader.Next<std::string>())) seen.push_back(*message);
  }
  EXPECT_THAT(seen, ::testing::ElementsAre("first", "second"));
}

TEST(FrameReaderTest, RefusesALongFrameBeforeItArrives) {
  FrameReader reader(100);
  reader.Feed(Encode(uint32_t{101}));
  EXPECT_FALSE(reader.Next<std::string>());
}

TEST(PacketsTest, CarriesDescriptorsAndDeliversLastWords) {
  FdPair sockets = Must(MakeSocketPair(SOCK_SEQPACKET));
  const FdPair pipe = Must(MakePipe());
  ASSERT_TRUE(Send(sockets.second.get(), std::string("never read")));
  ASSERT_TRUE(Send(sockets.first.get(), std::string("bye"), {pipe.second.get()}));
  sockets.first.Reset();

  const auto packet = Must(Receive<std::string>(sockets.second.get()));
  ASSERT_TRUE(packet);
  EXPECT_EQ(packet->message, "bye");
  ASSERT_EQ(packet->fds.size(), 1U);
  EXPECT_EQ(Must(Stat(packet->fds[0])).st_ino, Must(Stat(pipe.first)).st_ino);
  EXPECT_FALSE(Must(Receive<std::string>(sockets.second.get())));
}

}  // namespace
}  // namespace bulkhead::wire
