// The tools that inspect, run jobs, and make and use sessions.
#include "base/escape.h"
#include "cli/attach.h"
#include "cli/mcp/requests.h"
#include "cli/mcp/transfers.h"
#include "model/job_state.h"

namespace bulkhead::cli::mcp {
namespace {

// Quotes the output in the open attach stream, and gives its result. `on_start` gets the first
// event.
Result<json::value> Follow(Client& client, Reply& reply,
                           const std::function<Result<>(const json::value&)>& on_start = nullptr) {
  const auto on_log = [&](FrameKind kind, std::string_view bytes) -> Result<> {
    const std::string_view stream = kind == FrameKind::kStdout ? "stdout" : "stderr";
    reply.Quote(kind == FrameKind::kPrepare ? "prepare" : stream, bytes);
    return {};
  };
  const auto on_event = [&](FrameKind kind, const json::value& event) {
    return kind == FrameKind::kJob && on_start ? on_start(event) : Result<>();
  };
  ASSIGN_OR_RETURN(json::value result, ReadAttachStream(client.connection(), {on_log, on_event}));
  if (result.is_null()) return Fail(Code::kUnavailable, "the daemon ended the stream early");
  return result;
}

void QuoteRemarks(Reply& reply, const json::value& result) {
  if (const json::value& error = Field(result, "error"); !error.is_null()) {
    reply.Quote("error", Text(error, "message") + "\n");
  }
  for (const json::value& warning : List(result, "warnings")) {
    reply.Quote("warnings", Text(warning) + "\n");
  }
}

void SayEnd(Reply& reply, const json::value& result) {
  const std::optional<Outcome> outcome = ParseOutcome(Text(result, "outcome"));
  reply.Say(fmt::format("outcome: {}", outcome ? Name(*outcome) : "unknown"));
  for (const char* name : {"exit_code", "signal"}) {
    if (!Field(result, name).is_null()) reply.Say(fmt::format("{}: {}", name, Count(result, name)));
  }
  if (const uint64_t dropped = Count(Field(result, "logs"), "dropped_bytes")) {
    reply.Say(fmt::format("--max-log dropped {} bytes of output", dropped));
  }
  if (outcome != Outcome::kSucceeded) reply.MarkFailed();
  QuoteRemarks(reply, result);
}

Result<> Inspect(ToolCall& call) {
  std::string route =
      fmt::format("/v1/inspect?limit={}", call.Has("limit") ? call.Get("limit") : "200");
  for (const char* name : {"include", "read", "lines", "grep", "table", "group_by"}) {
    if (call.Has(name)) route += fmt::format("&{}={}", name, PercentEncoded(call.Get(name)));
  }
  if (Flag(call.arguments, "ignore_case")) route += "&ignore_case=true";
  ASSIGN_OR_RETURN(const Body body, PackArgument(call, "path"));
  ASSIGN_OR_RETURN(const json::value answer, call.client.Upload(route, body));
  call.reply.Quote("inspection", JsonText(answer));
  return {};
}

Result<> DeliverArtifacts(ToolCall& call, const json::value& result) {
  const std::span<const json::value> artifacts = List(result, "artifacts");
  QuoteRejected(call.reply, "not_published", result);
  size_t saved = 0;
  for (const json::value& artifact : artifacts) {
    const std::string path = Text(artifact, "path");
    uint64_t room = Count(artifact, "size");
    call.reply.Quote("artifacts", fmt::format("{}\t{}\n", room, EscapeLine(path)));
    if (!call.Has("output")) continue;
    const std::string route =
        JobRoute(Text(result, "id"), "/artifacts/" + PercentEncoded(path, "/"));
    const Result<> written = call.grant.folders.Write(
        call.Get("output") + "/" + path,
        [&](const Sink& sink) { return Fetch(call.client, route, room, sink); });
    if (written) {
      ++saved;
      continue;
    }
    if (call.cancellation.cancelled()) return written;
    call.reply.Quote("not_saved", written.error().message + "\n");
    call.reply.MarkFailed();
  }
  if (!artifacts.empty()) {
    call.reply.Say(fmt::format("artifacts: {}, of which {} were saved", artifacts.size(), saved));
  }
  return {};
}

Result<> RunJob(ToolCall& call) {
  // So that a wrong argument does not waste the job.
  for (const char* name : {"output", "save_patch"}) {
    if (call.Has(name)) RETURN_IF_ERROR(call.grant.folders.CheckWritable(call.Get(name)));
  }
  ASSIGN_OR_RETURN(const json::object command, CommandRequest(call));
  ASSIGN_OR_RETURN(const json::value timeout, TimeoutOf(call));
  ASSIGN_OR_RETURN(json::object request, SandboxRequest(call));
  for (const auto& field : command) request[field.key()] = field.value();
  if (!timeout.is_null()) request["limits"].as_object()["timeout"] = timeout;
  for (const char* name : {"files", "collect"}) request[name] = Field(call.arguments, name);
  request["patch"] = Flag(call.arguments, "patch") || call.Has("save_patch");

  // The daemon cancels an attached job whose connection is cut.
  RETURN_IF_ERROR(call.client.Open("POST", "/v1/jobs?attach=true", JsonText(request)));
  ASSIGN_OR_RETURN(const json::value result, Follow(call.client, call.reply));
  SayEnd(call.reply, result);
  for (const json::value& entry : List(result, "egress")) {
    if (Text(entry, "verdict") != "denied") continue;
    call.reply.Quote("denied_hosts", Text(entry, "host") + "\n");
  }
  RETURN_IF_ERROR(DeliverArtifacts(call, result));
  const json::value& patch = Field(result, "patch");
  if (patch.is_null()) {
    if (request["patch"] == true) call.reply.Say("patch: none was published");
    return {};
  }
  QuoteRejected(call.reply, "left_out_of_patch", patch);
  uint64_t room = Count(patch, "size");
  return DeliverPatch(call, "save_patch", [&](const Sink& sink) {
    return Fetch(call.client, JobRoute(Text(result, "id"), "/patch"), room, sink);
  });
}

// On a connection that cancelling does not cut.
Result<> CleanUp(std::string_view method, const std::string& route, std::string_view body = "") {
  ASSIGN_OR_RETURN(Client client, Client::FromEnvironment());
  const Result<json::value> done = client.Call(method, route, body);
  if (!done && done.error().code != Code::kNotFound) return Failure(done.error());
  return {};
}

Result<> CreateSession(ToolCall& call) {
  return call.sessions.Add(call.grant.max_sessions, [&]() -> Result<std::string> {
    ASSIGN_OR_RETURN(json::object request, SandboxRequest(call));
    for (const auto& field : call.grant.session) request[field.key()] = field.value();
    RETURN_IF_ERROR(call.client.Open("POST", "/v1/sessions?attach=true", JsonText(request)));
    std::string id;
    const Result<json::value> session =
        Follow(call.client, call.reply, [&](const json::value& starting) -> Result<> {
          id = Text(starting, "id");
          return {};
        });
    if (session) QuoteRemarks(call.reply, *session);
    if (session && Text(*session, "state") == "running" && !call.cancellation.cancelled()) {
      call.reply.Say("session: " + EscapeLine(id));
      return id;
    }
    if (!id.empty()) RETURN_IF_ERROR(CleanUp("DELETE", "/v1/sessions/" + PercentEncoded(id)));
    if (!session) return Failure(session.error());
    return Fail(Code::kUnavailable, "the session did not start");
  });
}

Result<> Exec(ToolCall& call) {
  ASSIGN_OR_RETURN(const std::string route, call.SessionRoute());
  ASSIGN_OR_RETURN(json::object request, CommandRequest(call));
  ASSIGN_OR_RETURN(const json::value timeout, TimeoutOf(call));
  if (!timeout.is_null()) request["timeout"] = timeout;
  if (call.Has("env")) request["env"] = Field(call.arguments, "env");

  // A command outlives its connection, which may be cut only once we know what to kill.
  call.client.OnConnect(nullptr);
  RETURN_IF_ERROR(call.client.Open("POST", route + "/exec?attach=true", JsonText(request)));
  uint64_t id = 0;
  const Result<json::value> result =
      Follow(call.client, call.reply, [&](const json::value& started) {
        id = Count(started, "id");
        return call.cancellation.Watch(call.client.connection().socket());
      });
  if (result) {
    SayEnd(call.reply, *result);
    return {};
  }
  if (id != 0) {
    std::ignore =
        CleanUp("POST", fmt::format("{}/commands/{}/signal", route, id), R"({"signal":"KILL"})");
  }
  return Failure(result.error());
}

Result<> DeleteSession(ToolCall& call) {
  ASSIGN_OR_RETURN(const std::string route, call.SessionRoute());
  RETURN_IF_ERROR(CleanUp("DELETE", route));
  call.sessions.Forget(call.Get("session"));
  call.reply.Say("The session is deleted.");
  return {};
}

using enum Parameter::Kind;

constexpr Parameter kCommand{"command", kRequiredText, "Run by /bin/sh -c, with no standard input"};
constexpr Parameter kInput{"input", kText, "A host folder, file or archive to copy to /scratch"};
constexpr Parameter kExclude{"exclude", kTexts, "Globs to leave out of the host folder"};
constexpr Parameter kGitignore{"gitignore", kFlag, "Leave out .git and what git ignores"};
constexpr Parameter kImage{"image", kText, "The root filesystem (default: the first)"};
constexpr Parameter kPrepare{"prepare", kText,
                             "A shell command that installs dependencies first; its file changes "
                             "are cached"};
constexpr Parameter kPrepareInputs{"prepare_inputs", kTexts,
                                   "Globs of the only input files that `prepare` sees and is "
                                   "cached by"};
constexpr Parameter kEnv{"env", kPairs, "Environment variables"};
constexpr Parameter kWorkdir{"workdir", kText, "The folder to start in (default: /scratch)"};
constexpr Parameter kTimeout{"timeout_seconds", kCount, "A shorter time limit than the server's"};
constexpr Parameter kRoot{"root", kFlag, "Run as root inside the sandbox"};

constexpr Parameter kInspectParameters[] = {
    {"path", kRequiredText, "A host folder, file or archive"},
    {"read", kText, "Show this text file's lines"},
    {"lines", kText, "With read: a range, such as 10-40"},
    {"grep", kText, "Search text files for this RE2 pattern"},
    {"ignore_case", kFlag, "With grep: match either case"},
    {"include", kText, "List or search only what this glob selects"},
    {"table", kText, "Show this CSV's columns, row count and exact sums"},
    {"group_by", kText, "With table: sum for each value of this column"},
    {"limit", kCount, "The most entries, lines, matches or groups (default: 200)"},
    kExclude,
    kGitignore};

constexpr Parameter kJobParameters[] = {
    kCommand,
    kInput,
    kExclude,
    kGitignore,
    {"files", kPairs, "Text files to add to /scratch, by relative path"},
    kImage,
    kPrepare,
    kPrepareInputs,
    kEnv,
    kWorkdir,
    kTimeout,
    kRoot,
    {"collect", kTexts, "Globs of files in /scratch to publish, beside those in /output"},
    {"output", kText, "A host folder to save the published files in"},
    {"patch", kFlag, "Show the changes to /scratch as a patch"},
    {"save_patch", kText, "A host file to save that patch in instead"}};

constexpr Parameter kCreateParameters[] = {kInput,   kExclude,       kGitignore, kImage,
                                           kPrepare, kPrepareInputs, kEnv};
constexpr Parameter kExecParameters[] = {kSessionParameter, kCommand, kEnv,
                                         kWorkdir,          kTimeout, kRoot};
constexpr Parameter kDeleteParameters[] = {kSessionParameter};

constexpr Tool kTools[] = {
    {"inspect",
     "Read a project on the host without running any of it. Gives its files, manifests and how to "
     "run it, or answers one of read, grep and table.",
     kInspectParameters, Tool::kLooks, Inspect},
    {"run_job",
     "Run one command in a fresh sandbox, on a copy of the input. Nothing is kept but the files "
     "that it publishes and its patch.",
     kJobParameters, Tool::kMayWriteHost, RunJob},
    {"create_session",
     "Start a sandbox that keeps its files and processes between calls, on a copy of the input. It "
     "ends with this server, or when its lifetime is over.",
     kCreateParameters, Tool::kChangesSandbox, CreateSession},
    {"exec",
     "Run a command in a session and wait for it. Each has a new shell. To leave a process "
     "running, redirect its output and end the command with &.",
     kExecParameters, Tool::kChangesSandbox, Exec},
    {"delete_session", "End a session and discard its files.", kDeleteParameters,
     Tool::kChangesSandbox, DeleteSession},
};

}  // namespace

std::span<const Tool> SandboxTools() { return kTools; }

}  // namespace bulkhead::cli::mcp
