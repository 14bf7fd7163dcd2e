// The routes of E2B's code interpreter: /execute and /contexts. docs/interpreter.md describes them.
#include <algorithm>

#include "api/e2b/code_context.h"
#include "base/escape.h"

namespace bulkhead::api::e2b {
namespace {

constexpr size_t kMaxContexts = 16;
constexpr size_t kMaxBodyBytes = 4 * kMiB;
constexpr size_t kMaxCwdBytes = 4096;
constexpr std::string_view kLanguage = "python";

using ContextRef = std::shared_ptr<CodeContext>;

struct Contexts {
  std::vector<ContextRef> all;       // Oldest first.
  std::weak_ptr<CodeContext> usual;  // For cells that name none.
};

Contexts& ContextsOf(const SandboxCall& call) {
  std::shared_ptr<void>& kept = call.session->interpreter;
  if (!kept) kept = std::make_shared<Contexts>();
  return *static_cast<Contexts*>(kept.get());
}

Task<Result<json::object>> ReadObject(const SandboxCall& call) {
  CO_ASSIGN_OR_RETURN(const std::string text, co_await call.exchange.ReadBody(kMaxBodyBytes));
  CO_ASSIGN_OR_RETURN(json::value body, ParseJson(text.empty() ? "{}" : std::string_view(text)));
  if (!body.is_object()) co_return Fail(Code::kInvalid, "the body must be a JSON object");
  co_return std::move(body.get_object());
}

// Python's client sends null for what it leaves out.
const json::value* Field(const json::object& body, std::string_view name) {
  const json::value* value = body.if_contains(name);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

// Empty if absent.
Result<std::string> Text(const json::object& body, std::string_view name) {
  const json::value* value = Field(body, name);
  if (value == nullptr) return "";
  if (!value->is_string()) return Fail(Code::kInvalid, "{} must be a string", name);
  return std::string(value->get_string());
}

Result<> CheckLanguage(const json::object& body) {
  ASSIGN_OR_RETURN(const std::string language, Text(body, "language"));
  if (language.empty() || http::EqualsIgnoringCase(language, kLanguage)) return {};
  return Fail(Code::kInvalid,
              "the language {} is not supported, only python; run others as commands",
              Quoted(language));
}

Result<Cell> ParseCell(const json::object& body) {
  RETURN_IF_ERROR(CheckLanguage(body));
  if (Field(body, "code") == nullptr) return Fail(Code::kInvalid, "code is required");
  Cell cell;
  ASSIGN_OR_RETURN(cell.code, Text(body, "code"));
  const json::value* env = Field(body, "env_vars");
  if (env == nullptr) return cell;
  if (!env->is_object()) return Fail(Code::kInvalid, "env_vars must be an object");
  for (const auto& variable : env->get_object()) {
    const std::string_view name = variable.key();
    if (name.empty() || name.contains('=') || name.contains('\0')) {
      return Fail(Code::kInvalid, "env_vars: {} cannot name a variable", Quoted(name));
    }
    const json::string* value = variable.value().if_string();
    if (value == nullptr || std::string_view(*value).contains('\0')) {
      return Fail(Code::kInvalid, "env_vars: {} must be a string without NUL", Quoted(name));
    }
    cell.env.emplace(name, std::string_view(*value));
  }
  return cell;
}

// Where commands start too, unless `cwd` says otherwise.
Task<Result<std::string>> Locate(const SandboxCall& call, std::string cwd) {
  CO_ASSIGN_OR_RETURN(const Account account, co_await call.live->Identify(""));
  const std::string& chosen = call.session->spec.job.workdir;
  const std::string usual = call.live->Locate(account, chosen.empty() ? "~" : chosen);
  if (cwd.empty()) co_return usual;
  const bool is_relative = !cwd.starts_with('/') && !cwd.starts_with('~');
  co_return call.live->Locate(account, is_relative ? usual + "/" + cwd : cwd);
}

Task<Result<ContextRef>> UsualContext(const SandboxCall& call) {
  Contexts& contexts = ContextsOf(call);
  if (ContextRef usual = contexts.usual.lock()) co_return usual;
  CO_ASSIGN_OR_RETURN(std::string cwd, co_await Locate(call, ""));
  // Another request may have come first.
  if (contexts.usual.expired()) {
    contexts.all.insert(contexts.all.begin(), std::make_shared<CodeContext>(std::move(cwd)));
    contexts.usual = contexts.all.front();
  }
  co_return contexts.usual.lock();
}

Result<ContextRef> Find(const SandboxCall& call, std::string_view id) {
  const std::vector<ContextRef>& all = ContextsOf(call).all;
  const auto found = std::ranges::find(all, id, &CodeContext::id);
  if (found == all.end()) return Fail(Code::kNotFound, "there is no context {}", Quoted(id));
  return *found;
}

json::object Describe(const CodeContext& context) {
  return {{"id", context.id()}, {"language", kLanguage}, {"cwd", context.cwd()}};
}

Task<Result<>> Execute(const SandboxCall& call) {
  CO_ASSIGN_OR_RETURN(json::object body, co_await ReadObject(call));
  CO_ASSIGN_OR_RETURN(Cell cell, ParseCell(body));
  CO_ASSIGN_OR_RETURN(const std::string id, Text(body, "context_id"));
  const size_t bytes = JsonText(body).size();
  body = {};  // A cell may run for long.
  CO_ASSIGN_OR_RETURN(const Tenants::Claim held,
                      call.service.tenants().ClaimBuffer(call.tenant, bytes));
  Result<ContextRef> context = Find(call, id);
  if (id.empty()) context = co_await UsualContext(call);
  if (!context) co_return Failure(std::move(context.error()));
  co_return co_await (*context)->Execute(call, std::move(cell));
}

Task<Result<>> Create(const SandboxCall& call) {
  CO_ASSIGN_OR_RETURN(const json::object body, co_await ReadObject(call));
  CO_RETURN_IF_ERROR(CheckLanguage(body));
  CO_ASSIGN_OR_RETURN(const std::string asked, Text(body, "cwd"));
  if (asked.size() > kMaxCwdBytes || asked.contains('\0')) {
    co_return Fail(Code::kInvalid, "cwd must be a path of at most {} bytes", kMaxCwdBytes);
  }
  CO_ASSIGN_OR_RETURN(std::string cwd, co_await Locate(call, asked));
  Contexts& contexts = ContextsOf(call);
  // The usual one always has its place.
  if (contexts.all.size() + (contexts.usual.expired() ? 1 : 0) >= kMaxContexts) {
    co_return Fail(Code::kConflict, "a sandbox has at most {} contexts; remove one", kMaxContexts);
  }
  contexts.all.push_back(std::make_shared<CodeContext>(std::move(cwd)));
  co_return co_await call.Reply(Describe(*contexts.all.back()));
}

Task<Result<>> List(const SandboxCall& call) {
  CO_RETURN_IF_ERROR(co_await UsualContext(call));
  json::array list;
  for (const ContextRef& context : ContextsOf(call).all) list.emplace_back(Describe(*context));
  co_return co_await call.ReplyText(JsonText(list));
}

Task<Result<>> Remove(const SandboxCall& call, std::string id) {
  CO_ASSIGN_OR_RETURN(const ContextRef context, Find(call, id));
  Contexts& contexts = ContextsOf(call);
  std::erase(contexts.all, context);
  if (contexts.usual.lock() == context) contexts.usual.reset();
  context->Close();
  co_return co_await call.Reply(Describe(*context));
}

Task<Result<>> Restart(const SandboxCall& call, std::string id) {
  CO_ASSIGN_OR_RETURN(const ContextRef context, Find(call, id));
  context->Restart();
  co_return co_await call.Reply(Describe(*context));
}

}  // namespace

Task<Result<>> ServeInterpreter(const SandboxCall& call) {
  const std::string& method = call.exchange.request().method;
  const std::vector<std::string>& path = call.exchange.request().target.path;
  const std::string_view first = path.empty() ? "" : std::string_view(path[0]);
  if (path.size() == 1 && first == "execute" && method == "POST") co_return co_await Execute(call);
  if (path.size() == 1 && first == "health" && method == "GET") co_return co_await call.Reply({});
  if (first == "contexts") {
    if (path.size() == 1 && method == "POST") co_return co_await Create(call);
    if (path.size() == 1 && method == "GET") co_return co_await List(call);
    if (path.size() == 2 && method == "DELETE") co_return co_await Remove(call, path[1]);
    if (path.size() == 3 && path[2] == "restart" && method == "POST") {
      co_return co_await Restart(call, path[1]);
    }
  }
  co_return Fail(Code::kNotFound, "the interpreter has no such route");
}

}  // namespace bulkhead::api::e2b
