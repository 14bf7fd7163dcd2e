// The daemon's side of the streams in wire/network_protocol.h. The agent is hostile: for each open
// stream this holds at most one window of its bytes.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "gate/streams/pipe.h"
#include "loop/signal.h"
#include "wire/stream_window.h"

namespace bulkhead {

class StreamHub;

// A connection with a socket inside a sandbox. Its hub must outlive it. Destroying it cuts it.
class Stream final : public Pipe {
 public:
  Stream(StreamHub& hub, uint64_t id);
  ~Stream() override;

  Task<Result<bool>> Read(std::string& buffer) override;
  Task<Result<>> Write(std::string_view bytes) override;
  void End() override;
  // What was written before an End is still delivered.
  void Cut() override;

  bool is_cut() const { return cut_; }
  bool peer_ended() const { return got_end_; }
  // Read would not wait.
  bool readable() const { return cut_ || got_end_ || !inbox_.empty(); }
  // Grows whenever bytes pass.
  uint64_t traffic() const { return traffic_; }
  // Notified when it becomes readable, and when either end ends or cuts it.
  Signal& changed() { return changed_; }

 private:
  friend class StreamHub;

  Result<> Handle(const wire::StreamData& data);
  Result<> Handle(const wire::StreamCredit& credit);
  Result<> Handle(const wire::StreamEnd& end);
  Result<> Handle(const wire::StreamReset& reset);
  void Forget();

  StreamHub& hub_;
  uint64_t id_;
  wire::StreamWindow window_;
  std::string inbox_;
  uint64_t their_credit_ = wire::kStreamWindowBytes;
  uint64_t our_credit_ = wire::kStreamWindowBytes;
  uint64_t traffic_ = 0;
  bool got_end_ = false;
  bool sent_end_ = false;
  bool cut_ = false;
  Signal changed_;
  Signal writable_;
};

class StreamHub {
 public:
  struct Link {
    std::function<void(wire::NetworkMessage)> send;
    std::function<bool()> congested;
  };

  explicit StreamHub(Link link) : link_(std::move(link)) {}
  StreamHub(const StreamHub&) = delete;
  StreamHub& operator=(const StreamHub&) = delete;

  // Errors say what the agent did. The caller bounds the number of streams that it keeps.
  Result<std::unique_ptr<Stream>> Accept(const wire::Connect& connect);
  // To a port on the sandbox's loopback.
  std::unique_ptr<Stream> Open(uint16_t port);
  // How many of those are open.
  size_t CountOpened() const;
  // Any message that is not about an open stream's bytes is an error.
  Result<> Receive(const wire::NetworkMessage& message);

  void Send(wire::NetworkMessage message) const { link_.send(std::move(message)); }
  // The link is no longer congested.
  void OnRoom();
  void CutAll();

 private:
  friend class Stream;

  Link link_;
  std::map<uint64_t, Stream*> streams_;
  uint64_t last_accepted_ = 0;
  uint64_t last_opened_ = 0;
  wire::StreamWindow::Share share_ = std::make_shared<bool>();
};

}  // namespace bulkhead
