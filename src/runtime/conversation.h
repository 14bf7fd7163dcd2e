// The daemon's side of wire/guest_protocol.h, without any I/O. The agent is hostile: whatever it
// sends, this holds a bounded amount of memory and passes on only what the protocol allows.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "wire/frames.h"
#include "wire/guest_protocol.h"

namespace bulkhead {

class Conversation {
 public:
  // May call Grant.
  using OnOutput = std::function<void(const wire::Data&)>;

  // Checks the message itself. An error says what the agent did.
  using OnNetwork = std::function<Result<>(const wire::NetworkMessage&)>;

  // An error ends the conversation, and says what the agent did.
  Result<> Receive(std::string_view bytes, const OnOutput& on_output);

  const std::optional<wire::Hello>& hello() const { return hello_; }
  bool furnished() const { return furnished_; }
  bool out_of_memory() const { return out_of_memory_; }
  const std::optional<wire::Collected>& collected() const { return collected_; }
  // Null until the process has ended.
  const wire::Exited* ExitOf(uint32_t process) const;

  bool IsEnding(uint32_t process) const { return processes_.at(process).ending; }

  // Each is asked at most once.
  void Ask(const wire::Wake& wake) { Send(wake); }
  void Ask(const wire::Furnish& furnish);
  void Ask(const wire::Collect& collect);
  void SetUp(const wire::Setup& setup) { Send(setup); }
  // The process's number must be new.
  void Start(const wire::Exec& exec);
  // Lets the agent send as many bytes again as OnOutput has had.
  void Grant(wire::Channel channel, uint32_t bytes);
  // Returns how many of the bytes the agent has room for, and has been sent.
  size_t SendInput(uint32_t process, std::string_view bytes);
  void CloseInput(uint32_t process);

  // Without a handler, the agent may say nothing of the network.
  void HandleNetwork(OnNetwork on_network) { on_network_ = std::move(on_network); }
  void SendNetwork(wire::NetworkMessage message) { Send(std::move(message)); }
  // Senders of bulk data must wait: an agent could grant credit for bytes that it has never read.
  bool congested() const { return outbox_.size() > wire::kStdinWindowBytes; }

  // What is to be written to the agent. The caller erases what it has written.
  std::string& outbox() { return outbox_; }

 private:
  struct Process {
    // By descriptor, the bytes that its sender may still send.
    std::array<uint32_t, 3> credit{};
    bool has_input = false;
    bool ending = false;
    std::optional<wire::Exited> exited;
  };

  Result<> Handle(const wire::Hello& hello, const OnOutput& on_output);
  Result<> Handle(const wire::Data& data, const OnOutput& on_output);
  Result<> Handle(const wire::Credit& credit, const OnOutput& on_output);
  Result<> Handle(const wire::Exited& exited, const OnOutput& on_output);
  Result<> Handle(const wire::Furnished& furnished, const OnOutput& on_output);
  Result<> Handle(const wire::OutOfMemory& report, const OnOutput& on_output);
  Result<> Handle(const wire::Collected& collected, const OnOutput& on_output);
  Result<> Handle(const wire::Ending& ending, const OnOutput& on_output);
  Result<> Handle(const wire::NetworkMessage& message, const OnOutput& on_output);
  static Result<> Handle(const wire::Fault& fault, const OnOutput& on_output);
  Result<Process*> Find(uint32_t process);
  void Send(const wire::HostMessage& message);

  wire::FrameReader inbox_{wire::kMaxGuestFrameBytes};
  std::string outbox_;
  OnNetwork on_network_;
  std::map<uint32_t, Process> processes_;
  std::optional<wire::Hello> hello_;
  std::optional<wire::Collected> collected_;
  bool asked_to_furnish_ = false;
  bool asked_to_collect_ = false;
  bool furnished_ = false;
  bool out_of_memory_ = false;
};

}  // namespace bulkhead
