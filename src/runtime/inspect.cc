#include "runtime/inspect.h"

#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/this_coro.hpp>

#include "base/escape.h"
#include "base/rollback.h"
#include "model/units.h"

namespace bulkhead {
namespace {

constexpr std::chrono::seconds kStartTimeout{30};
constexpr size_t kMaxMessageBytes = 2048;

// Shared with the task that reads it, which may outlast the wait.
struct Answer {
  AsyncFd socket;
  std::string bytes;
  bool ended = false;
};

Task<> Listen(std::shared_ptr<Answer> answer, std::shared_ptr<Signal> changed) {
  std::string piece(64 * kKiB, '\0');
  while (answer->bytes.size() <= wire::kMaxInspectReplyBytes) {
    const ssize_t got = read(answer->socket.get(), piece.data(), piece.size());
    if (got > 0) {
      answer->bytes.append(piece, 0, static_cast<size_t>(got));
    } else if (got == 0 || errno != EAGAIN || !co_await answer->socket.Readable()) {
      break;
    }
  }
  answer->ended = true;
  changed->Notify();
}

Task<Result<std::string>> Converse(KeeperLink& keeper, std::shared_ptr<Signal> changed,
                                   std::string request, std::chrono::milliseconds timeout) {
  const Executor loop = co_await asio::this_coro::executor;
  const auto answer = std::make_shared<Answer>();
  CO_ASSIGN_OR_RETURN(Fd socket, co_await keeper.AwaitStart(Clock::now() + kStartTimeout));
  // An empty socket has room for it. An inspector that has not got it all gives no answer.
  std::ignore = send(socket.get(), request.data(), request.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  shutdown(socket.get(), SHUT_WR);
  CO_ASSIGN_OR_RETURN(answer->socket, AsyncFd::Watch(loop, std::move(socket)));
  Spawn(loop, Listen(answer, changed));
  const bool ended = co_await changed->Until([&] { return answer->ended; }, Clock::now() + timeout);
  answer->socket.Close();
  if (ended) co_return std::move(answer->bytes);
  co_return Fail(Code::kTooLarge, "the inspection is over its time limit of {}; see --timeout",
                 FormatDuration(timeout));
}

// The inspector has read hostile bytes, so neither its code nor its words are taken on trust.
Result<std::string> Unwrap(std::string_view bytes, const wire::Meter& meter) {
  if (bytes.size() > wire::kMaxInspectReplyBytes) {
    return Fail(Code::kTooLarge, "the answer is over the limit of {}; ask for less with --limit",
                FormatSize(wire::kMaxInspectReplyBytes));
  }
  Result<wire::InspectReply> reply = wire::Decode<wire::InspectReply>(bytes);
  if (!reply && meter.oom_kills > 0) {
    return Fail(Code::kTooLarge, "the inspection is over its memory limit");
  }
  if (!reply) return Fail(Code::kInvalid, "the inspector ended without an answer");
  if (!reply->error) return std::move(reply->json);
  const Code code = reply->error->code;
  const bool plausible = code == Code::kTooLarge || code == Code::kNotFound;
  return Fail(plausible ? code : Code::kInvalid, "{}",
              EscapeLine(reply->error->message.substr(0, kMaxMessageBytes)));
}

}  // namespace

Task<Result<std::string>> RunInspector(JailClient& jail, InspectionSource source,
                                       wire::InspectRequest request,
                                       std::chrono::milliseconds timeout) {
  std::string encoded = wire::Encode(request);
  if (encoded.size() > wire::kMaxInspectRequestBytes) {
    co_return Fail(Code::kTooLarge, "the question is over the limit of {}",
                   FormatSize(wire::kMaxInspectRequestBytes));
  }
  const auto changed = std::make_shared<Signal>();
  const auto keeper = std::make_shared<KeeperLink>(changed);
  const Rollback close([&] { keeper->Close(); });
  std::vector<int> fds;
  if (source.archive) fds.push_back(source.archive.get());
  CO_RETURN_IF_ERROR(jail.Order(wire::StartInspector{source.tree}, *keeper, std::move(fds)));
  const Result<std::string> bytes =
      co_await Converse(*keeper, changed, std::move(encoded), timeout);
  keeper->Stop();
  co_await changed->Until([&] { return keeper->stopped(); });
  co_return bytes ? Unwrap(*bytes, keeper->meter()) : bytes;
}

}  // namespace bulkhead
