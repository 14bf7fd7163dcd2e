#include "api/session_call.h"

namespace bulkhead::api {
namespace {

// Enough to know a command by. All of them whole could make a list of hundreds of megabytes.
json::array FirstWords(const std::vector<std::string>& words) {
  size_t room = 4 * kKiB;
  json::array first;
  for (auto word = words.begin(); word != words.end() && room > 0; ++word) {
    first.emplace_back(std::string_view(*word).substr(0, room));
    room -= std::min(room, word->size() + 1);
  }
  return first;
}

json::value OrNull(std::optional<int> number) { return number ? json::value(*number) : nullptr; }

}  // namespace

Result<Sessions::Ref> FindSession(const Call& call) {
  return call.service.sessions().Find(call.tenant, {call.operands.at(0)});
}

Task<Result<std::shared_ptr<LiveSession>>> EnterSession(const Call& call) {
  CO_ASSIGN_OR_RETURN(Sessions::Ref session, FindSession(call));
  co_return co_await call.service.sessions().Enter(std::move(session), call.actor);
}

Task<Result<json::object>> ReadFields(const Call& call) {
  CO_ASSIGN_OR_RETURN(const std::string text,
                      co_await call.exchange.ReadBody(kMaxSessionBodyBytes));
  if (text.empty()) co_return json::object();
  CO_ASSIGN_OR_RETURN(json::value body, ParseJson(text));
  if (!body.is_object()) co_return Fail(Code::kInvalid, "the body must be a JSON object");
  co_return std::move(body.get_object());
}

json::object DescribeCommand(const Command& command, std::optional<uint64_t> shown) {
  const std::optional<CommandEnd>& end = command.end();
  const LogTotals& totals = command.totals();
  json::object object;
  object["id"] = command.id();
  object["pid"] = command.pid() != 0 ? json::value(command.pid()) : nullptr;
  object["command"] = FirstWords(command.spec().command);
  object["terminal"] = command.spec().terminal.has_value();
  object["state"] = end ? "finished" : "running";
  object["outcome"] = end ? json::value(Name(end->outcome)) : nullptr;
  object["exit_code"] = OrNull(end ? end->ended.exit_code : std::nullopt);
  object["signal"] = OrNull(end ? end->ended.signal : std::nullopt);
  object["error"] = nullptr;
  if (end && end->error) {
    object["error"] = {{"code", CodeName(end->error->code)}, {"message", end->error->message}};
  }
  object["elapsed_ms"] = end ? json::value(end->elapsed_ms) : nullptr;
  const uint64_t written = totals.stdout_bytes + totals.stderr_bytes;
  const uint64_t dropped = shown ? written - std::min(written, *shown) : totals.dropped_bytes;
  object["logs"] = {{"stdout_bytes", totals.stdout_bytes},
                    {"stderr_bytes", totals.stderr_bytes},
                    {"dropped_bytes", dropped},
                    {"truncated", dropped > 0}};
  return object;
}

std::string JsonFrame(FrameKind kind, const json::object& payload) {
  return EncodeFrame(kind, 1, 0, JsonText(payload));
}

}  // namespace bulkhead::api
