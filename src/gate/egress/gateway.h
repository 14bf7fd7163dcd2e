// The host's end of one sandbox's network. docs/network.md says what it promises.
#pragma once

#include <map>
#include <memory>

#include "gate/egress/passage.h"
#include "gate/streams/stream_hub.h"

namespace bulkhead::egress {

class Connection;

// Its connections keep it alive, so its owner must Stop it.
class Gateway : public std::enable_shared_from_this<Gateway> {
 public:
  Gateway(Passage passage, StreamHub::Link link)
      : passage_(std::move(passage)), hub_(std::move(link)) {}

  // An error says what the agent did, and must end the conversation.
  Result<> Receive(const wire::NetworkMessage& message);
  void OnRoom() { hub_.OnRoom(); }
  // Closes every socket before it returns. Nothing is dialled or resolved afterwards.
  void Stop();
  // Cuts the workload's connections, and judges later ones by another policy.
  void Replace(std::shared_ptr<const Policy> policy);
  // A connection the other way, to a port inside. kBusy if `most` are open.
  Result<std::shared_ptr<Pipe>> Reach(uint16_t port, size_t most);

  const Passage& passage() const { return passage_; }

 private:
  Result<> Accept(const wire::Connect& connect);
  void Answer(const wire::Lookup& lookup);
  static Task<> Serve(std::shared_ptr<Gateway> self, std::shared_ptr<const Policy> policy,
                      Connection* connection, std::optional<HostPort> server);

  Passage passage_;
  StreamHub hub_;
  // Each with its place among other sandboxes' connections.
  std::map<Connection*, std::pair<std::shared_ptr<Connection>, std::shared_ptr<const void>>>
      connections_;
  bool stopped_ = false;
};

}  // namespace bulkhead::egress
