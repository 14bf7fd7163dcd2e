// Feeds a Conversation whatever an agent might send, and checks what it lets through.
#include <cstddef>
#include <cstdint>

#include "base/self.h"
#include "runtime/conversation.h"

namespace bulkhead {
namespace {

constexpr uint32_t kWindow = 100;

void Converse(std::string_view stream, size_t piece_bytes) {
  Conversation conversation;
  uint64_t delivered = 0;
  const Conversation::OnOutput on_output = [&](const wire::Data& data) {
    CHECK(data.channel.process <= 1 && data.channel.fd != 0 && !data.bytes.empty());
    delivered += data.bytes.size();
    // Three output channels are open, and none is granted more.
    CHECK(delivered <= uint64_t{3} * kWindow);
  };
  std::string greeting;
  wire::AppendFrame(greeting, wire::GuestMessage(wire::Hello{std::string(Version())}));
  CHECK(conversation.Receive(greeting, on_output));
  conversation.Start({.process = 0, .merge_outputs = true, .window = kWindow});
  conversation.Start({.process = 1, .open_stdin = true, .window = kWindow});
  while (!stream.empty()) {
    conversation.SendInput(1, "input");
    const std::string_view piece = stream.substr(0, piece_bytes);
    stream.remove_prefix(piece.size());
    if (const Result<> received = conversation.Receive(piece, on_output); !received) {
      for (const char letter : received.error().message) CHECK(letter != '\x1b' && letter != '\n');
      return;
    }
  }
}

}  // namespace
}  // namespace bulkhead

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  bulkhead::Converse({reinterpret_cast<const char*>(data) + 1, size - 1}, size_t{data[0]} + 1);
  return 0;
}
