#include "cli/calls.h"

#include <algorithm>

#include "base/escape.h"
#include "cli/fields.h"
#include "model/units.h"

namespace bulkhead::cli {

Result<int> CallAndReport(const Arguments& arguments, std::string_view method,
                          std::string_view route, Table (*table)(const json::value&),
                          std::string_view body) {
  ASSIGN_OR_RETURN(Client client, Client::FromEnvironment());
  ASSIGN_OR_RETURN(const json::value answer, client.Call(method, route, body));
  return Done(Report(arguments, answer, table));
}

Result<json::value> ListPages(std::string_view route, std::string_view field, uint64_t limit) {
  constexpr uint64_t kLargestPage = 1000;
  ASSIGN_OR_RETURN(Client client, Client::FromEnvironment());
  json::array entries;
  json::value next;
  while (entries.size() < limit) {
    ASSIGN_OR_RETURN(
        const json::value page,
        client.Call(
            "GET",
            fmt::format("{}limit={}{}{}", route, std::min(limit - entries.size(), kLargestPage),
                        next.is_null() ? "" : "&after=", PercentEncoded(Text(next)))));
    for (const json::value& entry : List(page, field)) entries.push_back(entry);
    const json::value previous = std::exchange(next, Field(page, "next"));
    if (next.is_null() || next == previous) break;
  }
  return json::object{{field, std::move(entries)}, {"next", std::move(next)}};
}

Result<uint64_t> ParseLimit(const Arguments& arguments, uint64_t otherwise) {
  const std::optional<std::string> text = arguments.Last("limit");
  if (!text) return otherwise;
  if (const uint64_t limit = ParseCount(*text).value_or(0)) return limit;
  return Fail(Code::kInvalid, "--limit: {} is not a count above 0", Quoted(*text));
}

std::string QueryOf(const Arguments& arguments, std::initializer_list<std::string_view> options) {
  std::string query;
  for (const std::string_view option : options) {
    const std::optional<std::string> value = arguments.Last(option);
    if (!value) continue;
    std::string name(option);
    std::ranges::replace(name, '-', '_');
    query += fmt::format("{}={}&", name, PercentEncoded(*value));
  }
  return query;
}

Result<int> ReportNoDaemon(const Arguments& arguments) {
  if (!arguments.Has("json")) return Done(Print("no daemon is running\n"));
  json::object answer;
  answer["running"] = false;
  return Done(PrintJson(answer));
}

}  // namespace bulkhead::cli
