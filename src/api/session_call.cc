#include "api/session_call.h"

namespace bulkhead::api {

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

std::string JsonFrame(FrameKind kind, const json::object& payload) {
  return EncodeFrame(kind, 1, 0, JsonText(payload));
}

}  // namespace bulkhead::api
