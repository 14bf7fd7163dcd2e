// Lists of sandboxes and snapshots, in pages.
#include <algorithm>
#include <array>
#include <ctime>

#include "api/e2b/control.h"
#include "base/escape.h"
#include "base/text.h"

namespace bulkhead::api::e2b {
namespace {

constexpr uint64_t kDefaultPage = 100;
constexpr uint64_t kLargestPage = 1000;

// RFC 3339, as Unix milliseconds.
Result<int64_t> ParseMoment(const std::string& text) {
  tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  int64_t milliseconds = 0;
  if (rest != nullptr && *rest == '.') {
    int64_t worth = 100;
    for (++rest; *rest >= '0' && *rest <= '9'; ++rest, worth /= 10) {
      milliseconds += (*rest - '0') * worth;
    }
  }
  tm zone{};
  if (rest != nullptr) rest = strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') {
    return Fail(Code::kInvalid, "{} is not a time such as 2030-01-31T12:00:00Z", Quoted(text));
  }
  return (timegm(&parts) - zone.tm_gmtoff) * 1000 + milliseconds;
}

// A form, whose names and values were percent-encoded once more before it was made.
Result<http::Pairs> ParseMetadataFilter(std::string_view text) {
  const auto decode = [](std::string& part) -> Result<> {
    ASSIGN_OR_RETURN(const http::Target target, http::ParseTarget("/" + part));
    part.clear();
    // Python's client leaves slashes as they are.
    for (const std::string& piece : target.path) part += piece + "/";
    if (!part.empty()) part.pop_back();
    return {};
  };
  ASSIGN_OR_RETURN(http::Target form, http::ParseTarget(fmt::format("/?{}", text)));
  for (auto& [name, value] : form.query) {
    RETURN_IF_ERROR(decode(name));
    RETURN_IF_ERROR(decode(value));
  }
  return std::move(form.query);
}

// It sorts as the list does, so a page can follow an entry that has gone meanwhile.
std::string PlaceOf(const Session& session) {
  return fmt::format("{:016}{}", session.created_at, session.id.text);
}

// `describe` gives nothing for what is to be left out.
template <typename Describe>
Task<Result<>> SendPage(const ControlCall& call, bool snapshots, Describe describe) {
  CO_ASSIGN_OR_RETURN(const std::optional<uint64_t> limit, call.Number("limit", 1, kLargestPage));
  const std::string_view order = call.Parameter("order").value_or("desc");
  if (order != "asc" && order != "desc") {
    co_return Fail(Code::kInvalid, "order must be asc or desc, not {}", Quoted(order));
  }
  const std::string_view after = call.Parameter("nextToken").value_or("");
  if (!after.empty() && !ParseCount(after.substr(0, 16))) {
    co_return Fail(Code::kInvalid, "{} is not a nextToken of this server", Quoted(after));
  }
  std::vector<std::pair<std::string, Sessions::Ref>> sessions;
  for (const Sessions::Ref& session : call.sessions().List(call.tenant, snapshots)) {
    std::string place = PlaceOf(*session);
    if (!after.empty() && (order == "asc" ? place <= after : place >= after)) continue;
    sessions.emplace_back(std::move(place), session);
  }
  std::ranges::sort(sessions);
  if (order == "desc") std::ranges::reverse(sessions);

  json::array page;
  http::Headers headers;
  std::string last;
  for (const auto& [place, session] : sessions) {
    std::optional<json::object> entry = describe(*session);
    if (!entry) continue;
    if (page.size() == limit.value_or(kDefaultPage)) {
      headers.emplace_back("X-Next-Token", last);
      break;
    }
    page.push_back(std::move(*entry));
    last = place;
  }
  co_return co_await SendJson(call.exchange, 200, std::move(page), std::move(headers));
}

struct Filter {
  bool running = false;
  bool paused = false;
  int64_t started_after = 0;
  std::string_view template_name;
  http::Pairs metadata;

  bool Passes(const Session& session) const {
    const bool has_state = (running && session.state == SessionState::kRunning) ||
                           (paused && session.state == SessionState::kPaused);
    if (!has_state || !IsSandbox(session) || session.created_at < started_after) return false;
    const Notes notes = Notes::Of(session);
    const auto is_noted = [&](const auto& pair) {
      const auto found = notes.metadata.find(pair.first);
      return found != notes.metadata.end() && found->second == pair.second;
    };
    return (template_name.empty() || template_name == notes.template_name) &&
           std::ranges::all_of(metadata, is_noted);
  }
};

Result<Filter> ParseFilter(const ControlCall& call) {
  Filter filter{.template_name = call.Parameter("template").value_or("")};
  const http::Target& target = call.exchange.request().target;
  for (const auto& [name, value] : target.query) {
    if (name != "state") continue;
    for (const std::string_view state : Split(value, ',')) {
      if (state != "running" && state != "paused") {
        return Fail(Code::kInvalid, "state must be running or paused, not {}", Quoted(state));
      }
      (state == "running" ? filter.running : filter.paused) = true;
    }
  }
  if (!filter.running && !filter.paused) {
    filter.running = true;
    filter.paused = target.path.front() == "v2";
  }
  if (const std::optional<std::string_view> moment = call.Parameter("startedAfter")) {
    ASSIGN_OR_RETURN(filter.started_after, ParseMoment(std::string(*moment)));
  }
  ASSIGN_OR_RETURN(filter.metadata, ParseMetadataFilter(call.Parameter("metadata").value_or("")));
  return filter;
}

Task<Result<>> ListSandboxes(const ControlCall& call) {
  CO_ASSIGN_OR_RETURN(const Filter filter, ParseFilter(call));
  co_return co_await SendPage(call, false, [&](const Session& session) {
    return filter.Passes(session) ? std::optional(call.Info(session)) : std::nullopt;
  });
}

Task<Result<>> ListSnapshots(const ControlCall& call) {
  const std::string_view origin = call.Parameter("sandboxID").value_or("");
  const std::string_view name = call.Parameter("name").value_or("");
  return SendPage(call, true, [origin, name](const Session& snapshot) {
    const bool passes =
        (origin.empty() || origin == snapshot.origin.text) &&
        (name.empty() || name == SnapshotName(snapshot) || name == snapshot.id.text);
    return passes ? std::optional(SnapshotInfo(snapshot)) : std::nullopt;
  });
}

constexpr auto kRoutes = std::to_array<ControlRoute>({
    {"GET", "/sandboxes", ListSandboxes},
    {"GET", "/v2/sandboxes", ListSandboxes},
    {"GET", "/snapshots", ListSnapshots},
});

}  // namespace

std::span<const ControlRoute> ListRoutes() { return kRoutes; }

}  // namespace bulkhead::api::e2b
