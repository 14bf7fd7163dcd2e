// The service filesystem.Filesystem: everything about files but their contents.
#include <sys/stat.h>

#include <array>

#include "api/e2b/agent.h"
#include "base/escape.h"

namespace bulkhead::api::e2b {
namespace {

using namespace std::chrono_literals;
using Answer = Task<Result<json::object>>;

constexpr size_t kMaxWatchers = 64;
constexpr size_t kMaxEventsInPoll = 256;
// Lets a poll see a change that the client has only just made.
constexpr auto kPollPatience = 50ms;
constexpr size_t kPieceBytes = 64 * kKiB;
// Clients refuse a whole answer for one time outside the years 1 to 9999.
constexpr int64_t kLatestTime = 253'402'300'799'000;

std::string Permissions(uint32_t mode) {
  std::string text = "-rwxrwxrwx";
  if (S_ISDIR(mode)) text[0] = 'd';
  if (S_ISLNK(mode)) text[0] = 'L';
  for (size_t bit = 0; bit < 9; ++bit) {
    if ((mode & (1U << bit)) == 0) text[9 - bit] = '-';
  }
  return text;
}

// Clients leave an entry without a type out of a list, so a device or a socket is a file.
json::object EntryOf(const wire::FileInfo& info) {
  json::object entry = BriefEntry(info);
  const bool is_link = S_ISLNK(info.mode);
  const uint32_t mode = is_link && info.target_mode != 0 ? info.target_mode : info.mode;
  entry["type"] = S_ISDIR(mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE";
  if (S_ISLNK(mode)) entry["type"] = "FILE_TYPE_SYMLINK";
  entry["size"] = std::to_string(std::min<uint64_t>(info.size, INT64_MAX));
  entry["mode"] = mode & 0777;
  entry["permissions"] = Permissions(info.mode);
  entry["owner"] = info.owner;
  entry["group"] = info.group;
  entry["modifiedTime"] = Timestamp(std::clamp<int64_t>(info.modified, 0, kLatestTime));
  if (is_link) {
    entry["symlinkTarget"] = info.target;
    entry["isSymlink"] = true;
  }
  return entry;
}

Result<json::object> AnswerWith(const Result<wire::FileInfo>& info) {
  if (!info) return Failure(info.error());
  json::object answer;
  answer["entry"] = EntryOf(*info);
  return answer;
}

Result<std::string> PathIn(const Fields& message, std::string_view name = "path") {
  const std::string path = message.Text(name);
  RETURN_IF_ERROR(message.status());
  return FromHome(path);
}

Answer Stat(const AgentCall& call, const Fields& message) {
  CO_ASSIGN_OR_RETURN(const std::string path, PathIn(message));
  Result<wire::FileInfo> info = co_await call.files().Stat(path);
  // Nothing exists below a file.
  if (!info && info.error().system_error == ENOTDIR) info.error().code = Code::kNotFound;
  co_return AnswerWith(info);
}

Answer MakeDir(const AgentCall& call, const Fields& message) {
  CO_ASSIGN_OR_RETURN(const std::string path, PathIn(message));
  co_return AnswerWith(co_await call.files().MakeFolder(path));
}

Answer Move(const AgentCall& call, const Fields& message) {
  CO_ASSIGN_OR_RETURN(const std::string source, PathIn(message, "source"));
  CO_ASSIGN_OR_RETURN(const std::string destination, PathIn(message, "destination"));
  co_return AnswerWith(co_await call.files().Move(source, destination));
}

Answer Remove(const AgentCall& call, const Fields& message) {
  CO_ASSIGN_OR_RETURN(const std::string path, PathIn(message));
  // It would mean the whole home.
  if (message.Text("path").empty()) co_return Fail(Code::kInvalid, "path is required");
  CO_RETURN_IF_ERROR(co_await call.files().Remove(path));
  co_return json::object();
}

Task<Result<>> ListDir(const AgentCall& call, const Fields& message) {
  const auto depth = static_cast<uint32_t>(message.Number("depth", 0, UINT32_MAX).value_or(1));
  CO_ASSIGN_OR_RETURN(const std::string path, PathIn(message));
  CO_ASSIGN_OR_RETURN(const FileListing listing,
                      co_await call.files().List(path, std::max(depth, 1U)));
  const std::vector<wire::FileInfo>& entries = listing.entries;
  call.exchange.Begin(200, {{"Content-Type", "application/json"}});
  std::string text = R"({"entries":[)";
  for (const wire::FileInfo& info : entries) {
    if (&info != entries.data()) text += ',';
    text += JsonText(EntryOf(info));
    if (text.size() < kPieceBytes) continue;
    CO_RETURN_IF_ERROR(co_await call.exchange.Write(text));
    text.clear();
  }
  co_return co_await call.exchange.End(text + "]}");
}

json::object EventOf(const wire::FileEvent& event, bool includes_entry) {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"UNSPECIFIED", "CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD"});
  const std::string_view type = kTypes[event.kind < kTypes.size() ? event.kind : 0];
  json::object fields{{"name", event.name}, {"type", fmt::format("EVENT_TYPE_{}", type)}};
  if (includes_entry && event.info) fields["entry"] = EntryOf(*event.info);
  return fields;
}

Task<Result<std::shared_ptr<Watcher>>> BeginWatch(const AgentCall& call, const Fields& message) {
  auto watcher = std::make_shared<Watcher>();
  watcher->includes_entries = message.Flag("includeEntry").value_or(false);
  const bool recursive = message.Flag("recursive").value_or(false);
  CO_ASSIGN_OR_RETURN(const std::string path, PathIn(message));
  CO_ASSIGN_OR_RETURN(watcher->task, co_await call.files().Watch(path, recursive));
  co_return watcher;
}

Task<Result<>> RelayEvents(const Watcher& watcher, EventStream& stream) {
  std::string text = R"({"start":{}})";
  for (;;) {
    CO_RETURN_IF_ERROR(co_await stream.Send(text));
    CO_ASSIGN_OR_RETURN(const std::optional<wire::FileEvent> event,
                        co_await watcher.task->NextEvent(stream.due()));
    text = event ? fmt::format(R"({{"filesystem":{}}})",
                               JsonText(EventOf(*event, watcher.includes_entries)))
                 : R"({"keepalive":{}})";
  }
}

Task<Result<>> WatchDir(const AgentCall& call, const Fields& message) {
  CO_ASSIGN_OR_RETURN(const std::chrono::milliseconds timeout, call.Timeout());
  CO_ASSIGN_OR_RETURN(const std::shared_ptr<Watcher> watcher, co_await BeginWatch(call, message));
  call.exchange.OnDisconnect([&watcher] { watcher->task->Interrupt(); });
  EventStream stream(call.exchange, timeout);
  co_return co_await stream.End(co_await RelayEvents(*watcher, stream));
}

Answer CreateWatcher(const AgentCall& call, const Fields& message) {
  CO_ASSIGN_OR_RETURN(std::shared_ptr<Watcher> watcher, co_await BeginWatch(call, message));
  const std::shared_ptr<SandboxMemory> own = call.memory.Of(call.session);
  // Those of an earlier boot watch nothing.
  std::erase_if(own->watchers,
                [&](const auto& entry) { return entry.second->boot != call.session->last_job; });
  if (own->watchers.size() >= kMaxWatchers) {
    co_return Fail(Code::kBusy, "the sandbox has {} watchers already", kMaxWatchers);
  }
  watcher->boot = call.session->last_job;
  const std::string id = RandomName();
  own->watchers[id] = std::move(watcher);
  co_return json::object{{"watcherId", id}};
}

Result<std::shared_ptr<Watcher>> FindWatcher(const AgentCall& call, const std::string& id) {
  const std::shared_ptr<SandboxMemory> own = call.memory.Of(call.session);
  const auto found = own->watchers.find(id);
  if (found != own->watchers.end() && found->second->boot == call.session->last_job) {
    return found->second;
  }
  return Fail(Code::kNotFound, "there is no watcher {}", Quoted(id));
}

Answer GetWatcherEvents(const AgentCall& call, const Fields& message) {
  CO_ASSIGN_OR_RETURN(const std::shared_ptr<Watcher> watcher,
                      FindWatcher(call, message.Text("watcherId")));
  const Semaphore::Permit turn = co_await watcher->polling.Acquire();
  const Clock::time_point deadline = Clock::now() + kPollPatience;
  json::object answer;
  json::array& events = answer["events"].emplace_array();
  while (events.size() < kMaxEventsInPoll) {
    const Result<std::optional<wire::FileEvent>> event =
        co_await watcher->task->NextEvent(deadline);
    if (!event && events.empty()) co_return Failure(event.error());
    if (!event || !*event) break;
    events.push_back(EventOf(**event, watcher->includes_entries));
  }
  co_return answer;
}

Answer RemoveWatcher(const AgentCall& call, const Fields& message) {
  const std::string id = message.Text("watcherId");
  CO_RETURN_IF_ERROR(FindWatcher(call, id));
  call.memory.Of(call.session)->watchers.erase(id);
  co_return json::object();
}

constexpr auto kMethods = std::to_array<RpcMethod>({
    {"Stat", Stat},
    {"MakeDir", MakeDir},
    {"Move", Move},
    {"Remove", Remove},
    {.name = "ListDir", .replies_itself = ListDir},
    {.name = "WatchDir", .replies_itself = WatchDir},
    {"CreateWatcher", CreateWatcher},
    {"GetWatcherEvents", GetWatcherEvents},
    {"RemoveWatcher", RemoveWatcher},
});

}  // namespace

std::span<const RpcMethod> FilesystemMethods() { return kMethods; }

json::object BriefEntry(const wire::FileInfo& info) {
  json::object entry{{"name", info.path.substr(info.path.rfind('/') + 1)}, {"path", info.path}};
  json::object metadata;
  for (const wire::Attribute& attribute : info.attributes) {
    if (!attribute.name.starts_with(kMetadataPrefix)) continue;
    metadata[attribute.name.substr(kMetadataPrefix.size())] = attribute.value;
  }
  if (!metadata.empty()) entry["metadata"] = std::move(metadata);
  return entry;
}

}  // namespace bulkhead::api::e2b
