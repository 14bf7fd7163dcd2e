#include "gate/streams/stream_hub.h"

#include <algorithm>

#include "wire/guest_protocol.h"

namespace bulkhead {
namespace {

Failure WasCut() { return Fail(Code::kCancelled, "the connection was cut"); }

}  // namespace

Stream::Stream(StreamHub& hub, uint64_t id) : hub_(hub), id_(id) { hub_.streams_[id_] = this; }

Stream::~Stream() { Cut(); }

Task<Result<bool>> Stream::Read(std::string& buffer) {
  while (!readable()) co_await changed_.Wait();
  if (cut_) co_return WasCut();
  if (inbox_.empty()) co_return false;
  const std::string taken = std::exchange(inbox_, {});
  buffer += taken;
  if (const uint32_t credit = window_.Release(taken.size(), hub_.share_)) {
    their_credit_ += credit;
    hub_.Send(wire::StreamCredit{id_, credit});
  }
  co_return true;
}

Task<Result<>> Stream::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (cut_ || sent_end_) co_return WasCut();
    if (our_credit_ == 0 || hub_.link_.congested()) {
      co_await writable_.Wait();
      continue;
    }
    const auto count = std::min<size_t>({bytes.size(), our_credit_, wire::kMaxChunkBytes});
    hub_.Send(wire::StreamData{id_, std::string(bytes.substr(0, count))});
    our_credit_ -= count;
    traffic_ += count;
    bytes.remove_prefix(count);
  }
  co_return Result<>();
}

void Stream::End() {
  if (!cut_ && !std::exchange(sent_end_, true)) hub_.Send(wire::StreamEnd{id_});
}

void Stream::Cut() {
  if (!cut_ && !(sent_end_ && got_end_)) hub_.Send(wire::StreamReset{id_});
  Forget();
}

void Stream::Forget() {
  cut_ = true;
  hub_.streams_.erase(id_);
  changed_.Notify();
  writable_.Notify();
}

Result<> Stream::Handle(const wire::StreamData& data) {
  if (got_end_ || data.bytes.empty() || data.bytes.size() > their_credit_) {
    return Fail(Code::kInvalid, "it sent bytes that a connection had no room for");
  }
  their_credit_ -= data.bytes.size();
  traffic_ += data.bytes.size();
  inbox_ += data.bytes;
  changed_.Notify();
  return {};
}

Result<> Stream::Handle(const wire::StreamCredit& credit) {
  our_credit_ += credit.bytes;
  if (our_credit_ > wire::StreamWindow::kWideBytes) {
    return Fail(Code::kInvalid, "it took bytes that were never sent");
  }
  writable_.Notify();
  return {};
}

Result<> Stream::Handle(const wire::StreamEnd& /*end*/) {
  if (std::exchange(got_end_, true)) return Fail(Code::kInvalid, "a connection ended twice");
  changed_.Notify();
  return {};
}

Result<> Stream::Handle(const wire::StreamReset& /*reset*/) {
  Forget();
  return {};
}

Result<std::unique_ptr<Stream>> StreamHub::Accept(const wire::Connect& connect) {
  if (connect.stream % 2 == 0 || connect.stream <= last_accepted_) {
    return Fail(Code::kInvalid, "it opened a connection under a number that is not its to use");
  }
  last_accepted_ = connect.stream;
  return std::make_unique<Stream>(*this, connect.stream);
}

Result<> StreamHub::Receive(const wire::NetworkMessage& message) {
  const auto handle = [this](const auto& said) -> Result<> {
    if constexpr (requires(Stream& stream) { stream.Handle(said); }) {
      const auto found = streams_.find(said.stream);
      return found == streams_.end() ? Result<>() : found->second->Handle(said);
    } else {
      return Fail(Code::kInvalid, "it sent what only the daemon may");
    }
  };
  return std::visit(handle, message);
}

void StreamHub::OnRoom() {
  for (const auto& [id, stream] : streams_) stream->writable_.Notify();
}

std::unique_ptr<Stream> StreamHub::Open(uint16_t port) {
  last_opened_ += 2;
  Send(wire::Connect{last_opened_, "", port});
  return std::make_unique<Stream>(*this, last_opened_);
}

size_t StreamHub::CountOpened() const {
  return static_cast<size_t>(
      std::ranges::count_if(streams_, [](const auto& open) { return open.first % 2 == 0; }));
}

void StreamHub::CutAll() {
  while (!streams_.empty()) streams_.begin()->second->Cut();
}

}  // namespace bulkhead
