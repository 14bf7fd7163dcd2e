// Starting a session's commands, following them, and sending them input and signals.

#include <csignal>
#include <cstring>

#include "api/session_call.h"
#include "base/escape.h"
#include "base/rollback.h"

namespace bulkhead::api {
namespace {

using CommandRef = std::shared_ptr<Command>;

// The start and the end of a stream, in bounded memory.
class Excerpt {
 public:
  void Add(std::string_view bytes) {
    const std::string_view first = bytes.substr(0, kHalfBytes - start_.size());
    start_ += first;
    end_ += bytes.substr(first.size());
    if (end_.size() > 2 * kHalfBytes) Trim();
  }

  std::string Take() {
    Trim();
    return std::move(start_.append(end_));
  }

 private:
  static constexpr size_t kHalfBytes = 512 * kKiB;

  void Trim() { end_.erase(0, end_.size() - std::min(end_.size(), kHalfBytes)); }

  std::string start_;
  std::string end_;
};

Task<Result<>> ReplyWithOutput(const Call& call, const Command& command, OutputReader& reader,
                               Clock::time_point deadline) {
  const HangupScope hangup(call, [&] { reader.Interrupt(); });
  Excerpt output;
  Excerpt errors;
  while (const std::optional<OutputChunk> chunk = co_await reader.Next(deadline)) {
    (chunk->stream == 1 ? output : errors).Add(chunk->bytes);
  }
  if (reader.interrupted()) co_return ClientGone();
  const std::string output_text = output.Take();
  const std::string error_text = errors.Take();
  json::object answer = DescribeCommand(command, output_text.size() + error_text.size());
  answer["stdout"] = output_text;
  answer["stderr"] = error_text;
  co_return co_await call.Reply(answer);
}

Task<Result<>> StreamOutput(const Call& call, Command& command, OutputReader& reader) {
  const HangupScope hangup(call, [&] {
    reader.Interrupt();
    command.changed().Notify();
  });
  // From the first frame on, it can be sent signals.
  co_await command.changed().Until(
      [&] { return command.pid() != 0 || command.end() || reader.interrupted(); });
  http::Exchange& exchange = call.exchange;
  exchange.Begin(200, Untrusted(kAttachType));
  CO_RETURN_IF_ERROR(co_await exchange.Write(JsonFrame(FrameKind::kJob, DescribeCommand(command))));
  while (const std::optional<OutputChunk> chunk = co_await reader.Next()) {
    const FrameKind kind = chunk->stream == 1 ? FrameKind::kStdout : FrameKind::kStderr;
    CO_RETURN_IF_ERROR(co_await exchange.Write(EncodeFrame(kind, 1, 0, chunk->bytes)));
  }
  if (!reader.done()) co_return ClientGone();
  co_return co_await exchange.End(JsonFrame(FrameKind::kResult, DescribeCommand(command)));
}

Task<Result<>> Exec(const Call& call) {
  CO_ASSIGN_OR_RETURN(const bool attach, call.Flag("attach"));
  CO_ASSIGN_OR_RETURN(const bool detach, call.Flag("detach"));
  if (attach && detach) co_return Fail(Code::kInvalid, "attach=true cannot go with detach=true");
  CO_ASSIGN_OR_RETURN(Sessions::Ref session, FindSession(call));
  CO_ASSIGN_OR_RETURN(json::object body, co_await ReadFields(call));
  CO_ASSIGN_OR_RETURN(CommandSpec spec, ParseCommandSpec(std::move(body)));
  CO_ASSIGN_OR_RETURN(const auto live,
                      co_await call.service.sessions().Enter(std::move(session), call.actor));
  CO_ASSIGN_OR_RETURN(const CommandRef command, co_await live->Start(std::move(spec)));
  if (detach) {
    // A program that cannot be run is the command's outcome, as it is for one that is awaited.
    std::ignore = co_await command->AwaitStart();
    co_return co_await call.Reply(DescribeCommand(*command));
  }
  OutputReader reader(command, OutputReader::From::kEarliestKept);
  if (attach) co_return co_await StreamOutput(call, *command, reader);
  co_return co_await ReplyWithOutput(call, *command, reader, kNoDeadline);
}

struct Found {
  std::shared_ptr<LiveSession> live;
  CommandRef command;
};

enum class Purpose : bool { kLook, kUse };

// The command that the second operand names. A look neither wakes the session nor keeps it awake.
Task<Result<Found>> FindCommand(const Call& call, Purpose purpose) {
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, FindSession(call));
  const Result<uint64_t> id = ParseCountBetween(call.operands[1], 1, UINT32_MAX);
  if (!id) co_return Fail(Code::kNotFound, "there is no command {}", Quoted(call.operands[1]));
  Found found{session->live};
  if (purpose == Purpose::kUse || !found.live) {
    CO_ASSIGN_OR_RETURN(found.live, co_await call.service.sessions().Enter(session, call.actor));
  }
  CO_ASSIGN_OR_RETURN(found.command, found.live->Find(static_cast<uint32_t>(*id)));
  co_return found;
}

Task<Result<>> List(const Call& call) {
  CO_ASSIGN_OR_RETURN(const Sessions::Ref session, FindSession(call));
  json::object answer;
  json::array& list = answer["commands"].emplace_array();
  if (session->live) {
    for (const CommandRef& command : session->live->commands())
      list.push_back(DescribeCommand(*command));
  }
  co_return co_await call.Reply(answer);
}

Task<Result<>> Get(const Call& call) {
  CO_ASSIGN_OR_RETURN(const bool wait, call.Flag("wait"));
  CO_ASSIGN_OR_RETURN(const Found found,
                      co_await FindCommand(call, wait ? Purpose::kUse : Purpose::kLook));
  OutputReader reader(found.command, OutputReader::From::kEarliestKept);
  co_return co_await ReplyWithOutput(call, *found.command, reader,
                                     wait ? kNoDeadline : Clock::now());
}

Task<Result<>> Rejoin(const Call& call) {
  using From = OutputReader::From;
  CO_ASSIGN_OR_RETURN(const bool only_new, call.Flag("only_new"));
  CO_ASSIGN_OR_RETURN(const Found found, co_await FindCommand(call, Purpose::kUse));
  OutputReader reader(found.command, only_new ? From::kNow : From::kEarliestKept);
  co_return co_await StreamOutput(call, *found.command, reader);
}

// Frees a client that is still sending when the command ends. `sender` is null once it has left.
Task<> CancelReadsAtEnd(CommandRef command, std::shared_ptr<http::Exchange*> sender) {
  co_await command->changed().Until([&] { return command->end() || *sender == nullptr; });
  if (*sender != nullptr) (*sender)->CancelReads();
}

Task<Result<>> Stdin(const Call& call) {
  CO_ASSIGN_OR_RETURN(const bool close, call.Flag("close"));
  CO_ASSIGN_OR_RETURN(const Found found, co_await FindCommand(call, Purpose::kUse));
  Command& command = *found.command;
  if (command.end()) co_return Fail(Code::kConflict, "the command has ended");
  if (!command.spec().open_stdin && !command.spec().terminal) {
    co_return Fail(Code::kConflict, R"(the command was not given "stdin": true)");
  }
  const auto sender = std::make_shared<http::Exchange*>(&call.exchange);
  const Rollback leave([&] {
    *sender = nullptr;
    command.changed().Notify();
  });
  Spawn(co_await asio::this_coro::executor, CancelReadsAtEnd(found.command, sender));
  bool gone = false;
  const HangupScope hangup(call, [&] { command.GiveUpInput(gone); });
  Result<> sent;
  while (sent) {
    const Result<std::string_view> piece =
        co_await call.exchange.ReadSome(http::Patience::kUnlimited);
    if (piece && piece->empty()) break;
    sent = piece ? co_await command.SendInput(*piece, &gone) : Failure(piece.error());
  }
  if (sent && close) sent = command.CloseInput();
  // A command need not read all of its input.
  if (!sent && !command.end()) co_return sent;
  co_return co_await call.Reply({});
}

// A number, or a name with or without "SIG".
Result<int> ParseSignal(const json::value* given) {
  if (!given) return Fail(Code::kInvalid, "signal is required");
  std::string text = given->is_string() ? std::string(given->get_string()) : JsonText(*given);
  for (int number = 1; number < NSIG; ++number) {
    const char* name = sigabbrev_np(number);
    if (text == std::to_string(number) ||
        (name != nullptr && (http::EqualsIgnoringCase(text, name) ||
                             http::EqualsIgnoringCase(text, fmt::format("SIG{}", name))))) {
      return number;
    }
  }
  return Fail(Code::kInvalid, "signal: {} is neither a name such as TERM nor a number from 1 to {}",
              Quoted(text), NSIG - 1);
}

Task<Result<>> SendSignal(const Call& call) {
  CO_ASSIGN_OR_RETURN(const Found found, co_await FindCommand(call, Purpose::kUse));
  CO_ASSIGN_OR_RETURN(const json::object body, co_await ReadFields(call));
  CO_RETURN_IF_ERROR(RefuseUnknownFields(body, "", {"signal"}));
  CO_ASSIGN_OR_RETURN(const int number, ParseSignal(body.if_contains("signal")));
  CO_RETURN_IF_ERROR(found.command->SendSignal(number));
  co_return co_await call.Reply({});
}

Task<Result<>> Resize(const Call& call) {
  CO_ASSIGN_OR_RETURN(const Found found, co_await FindCommand(call, Purpose::kUse));
  CO_ASSIGN_OR_RETURN(json::object body, co_await ReadFields(call));
  CO_ASSIGN_OR_RETURN(const TerminalSize size, ParseTerminalSize(std::move(body)));
  CO_RETURN_IF_ERROR(found.command->Resize(size));
  co_return co_await call.Reply({});
}

constexpr Route kRoutes[] = {
    {"POST", "/v1/sessions/*/exec", Access::kTenant, "attach detach", Exec},
    {"GET", "/v1/sessions/*/commands", Access::kTenant, "", List},
    {"GET", "/v1/sessions/*/commands/*", Access::kTenant, "wait", Get},
    {"GET", "/v1/sessions/*/commands/*/attach", Access::kTenant, "only_new", Rejoin},
    {"POST", "/v1/sessions/*/commands/*/stdin", Access::kTenant, "close", Stdin},
    {"POST", "/v1/sessions/*/commands/*/signal", Access::kTenant, "", SendSignal},
    {"POST", "/v1/sessions/*/commands/*/resize", Access::kTenant, "", Resize},
};

}  // namespace

std::span<const Route> SessionCommandRoutes() { return kRoutes; }

}  // namespace bulkhead::api
