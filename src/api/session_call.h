// What the routes of sessions share. The first operand of each names the session.
#pragma once

#include "api/call.h"

namespace bulkhead::api {

constexpr size_t kMaxSessionBodyBytes = kMiB;
constexpr const char* kAttachType = "application/vnd.bulkhead.attach";

Result<Sessions::Ref> FindSession(const Call& call);
// See Sessions::Enter.
Task<Result<std::shared_ptr<LiveSession>>> EnterSession(const Call& call);

// A JSON object. An empty body stands for an empty one.
Task<Result<json::object>> ReadFields(const Call& call);

// Calls `gone` if the client goes while this lives. A request has one at a time.
class HangupScope {
 public:
  HangupScope(const Call& call, std::function<void()> gone) : exchange_(call.exchange) {
    exchange_.OnDisconnect(std::move(gone));
  }
  HangupScope(const HangupScope&) = delete;
  HangupScope& operator=(const HangupScope&) = delete;
  ~HangupScope() {
    exchange_.OnDisconnect([] {});
  }

 private:
  http::Exchange& exchange_;
};

// `shown` is how many bytes of its output come with it, if any do.
json::object DescribeCommand(const Command& command, std::optional<uint64_t> shown = std::nullopt);

// A frame of an attach stream.
std::string JsonFrame(FrameKind kind, const json::object& payload);

inline Failure ClientGone() { return Fail(Code::kCancelled, "the client has gone"); }

}  // namespace bulkhead::api
