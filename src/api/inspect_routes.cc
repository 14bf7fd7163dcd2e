// Reading a project without running it.
#include <algorithm>

#include "api/call.h"
#include "base/escape.h"
#include "base/text.h"

namespace bulkhead::api {
namespace {

constexpr uint64_t kDefaultLimit = 500;
constexpr uint64_t kMaxLimit = 100'000;
constexpr std::chrono::minutes kDefaultTimeout{1};
constexpr std::chrono::minutes kMaxTimeout{5};

// The parameter that asks a question, and those that go with it.
struct Mode {
  std::string_view name;
  std::string_view parameters;
};
constexpr Mode kOverview{"an overview", "include"};
constexpr Mode kModes[] = {
    {"read", "lines skip_bytes"},
    {"grep", "ignore_case include"},
    {"table", "group_by delimiter decimal header_line total_rows short_rows"},
};

Result<Mode> ChooseMode(const Call& call) {
  std::optional<Mode> asked;
  for (const Mode& mode : kModes) {
    if (!call.Parameter(mode.name)) continue;
    if (asked) return Fail(Code::kInvalid, "ask for {} or {}, not both", asked->name, mode.name);
    asked = mode;
  }
  const Mode chosen = asked.value_or(kOverview);
  const std::vector<std::string_view> fitting = Split(chosen.parameters, ' ');
  for (const Mode& mode : kModes) {
    for (const std::string_view name : Split(mode.parameters, ' ')) {
      if (!call.Parameter(name) || std::ranges::find(fitting, name) != fitting.end()) continue;
      return Fail(Code::kInvalid, "{} goes with {}, not with {}", name, mode.name, chosen.name);
    }
  }
  return chosen;
}

std::string TextOf(const Call& call, std::string_view name) {
  return std::string(call.Parameter(name).value_or(""));
}

template <typename T>
Result<std::optional<T>> Choice(const Call& call, std::string_view name, std::string_view described,
                                std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::optional<std::string_view> text = call.Parameter(name);
  if (!text) return std::nullopt;
  for (const auto& [word, value] : choices) {
    if (http::EqualsIgnoringCase(*text, word)) return value;
  }
  return Fail(Code::kInvalid, "{} must be {}, not {}", name, described, Quoted(*text));
}

Result<wire::AskRead> ParseRead(const Call& call) {
  wire::AskRead ask{.path = TextOf(call, "read")};
  ASSIGN_OR_RETURN(const auto skip, call.Number("skip_bytes", 0, UINT32_MAX));
  ask.skip_bytes = skip.value_or(0);
  const std::optional<std::string_view> range = call.Parameter("lines");
  if (!range) return ask;
  const size_t dash = range->find_first_of("-:,");
  const std::string_view end = dash == std::string_view::npos ? *range : range->substr(dash + 1);
  ask.first_line = ParseCount(range->substr(0, dash)).value_or(0);
  if (!end.empty()) ask.last_line = ParseCount(end).value_or(0);
  if (ask.first_line > 0 && ask.first_line <= ask.last_line) return ask;
  return Fail(Code::kInvalid, "lines must be like 10-40, 10- or 10, counted from 1, not {}",
              Quoted(*range));
}

Result<wire::AskTable> ParseTable(const Call& call) {
  wire::AskTable ask{.path = TextOf(call, "table")};
  if (call.Parameter("group_by")) ask.group_by = TextOf(call, "group_by");
  const std::string delimiter = TextOf(call, "delimiter");
  if (delimiter.size() == 1 && delimiter != "\"" && IsUtf8(delimiter)) {
    ask.delimiter = delimiter.front();
  } else {
    ASSIGN_OR_RETURN(ask.delimiter,
                     Choice<char>(call, "delimiter", "one character, comma, semicolon, tab or none",
                                  {{"comma", ','},
                                   {"semicolon", ';'},
                                   {"tab", '\t'},
                                   {"\\t", '\t'},
                                   {"none", wire::kNoDelimiter}}));
  }
  ASSIGN_OR_RETURN(ask.decimal_mark,
                   Choice<char>(call, "decimal", "point or comma",
                                {{"point", '.'}, {".", '.'}, {"comma", ','}, {",", ','}}));
  ASSIGN_OR_RETURN(ask.header_line, call.Number("header_line", 0, UINT32_MAX));
  for (const auto& [name, rows] :
       {std::pair("total_rows", &ask.total_rows), std::pair("short_rows", &ask.short_rows)}) {
    ASSIGN_OR_RETURN(
        const std::optional<wire::Rows> said,
        Choice<wire::Rows>(call, name, "keep or skip",
                           {{"keep", wire::Rows::kKeep}, {"skip", wire::Rows::kSkip}}));
    *rows = said.value_or(wire::Rows::kUnsaid);
  }
  return ask;
}

Result<wire::Question> ParseQuestion(const Call& call) {
  ASSIGN_OR_RETURN(const Mode mode, ChooseMode(call));
  ASSIGN_OR_RETURN(const auto limit, call.Number("limit", 1, kMaxLimit));
  wire::Question question{wire::AskOverview{TextOf(call, "include")},
                          limit.value_or(kDefaultLimit)};
  if (mode.name == "read") {
    ASSIGN_OR_RETURN(question.subject, ParseRead(call));
  } else if (mode.name == "table") {
    ASSIGN_OR_RETURN(question.subject, ParseTable(call));
  } else if (mode.name == "grep") {
    ASSIGN_OR_RETURN(const bool ignore_case, call.Flag("ignore_case"));
    question.subject = wire::AskGrep{TextOf(call, "grep"), ignore_case, TextOf(call, "include")};
  }
  return question;
}

Result<Inspection> ParseInspection(const Call& call) {
  Inspection inspection{.tenant = call.tenant, .upload = call.Body(), .timeout = kDefaultTimeout};
  ASSIGN_OR_RETURN(inspection.question, ParseQuestion(call));
  if (const std::optional<std::string_view> text = call.Parameter("timeout")) {
    inspection.timeout = ParseDuration(*text).value_or(std::chrono::milliseconds(0));
    if (inspection.timeout.count() == 0 || inspection.timeout > kMaxTimeout) {
      return Fail(Code::kInvalid, "timeout must be a duration of up to {}, not {}",
                  FormatDuration(kMaxTimeout), Quoted(*text));
    }
  }
  if (call.Parameter("input")) inspection.input = TextOf(call, "input");
  return inspection;
}

Task<Result<>> Inspect(const Call& call) {
  CO_RETURN_IF_ERROR(call.service.runner().CheckOpen());
  CO_ASSIGN_OR_RETURN(Inspection inspection, ParseInspection(call));
  if (inspection.input) {
    CO_ASSIGN_OR_RETURN(const std::string_view body, co_await call.exchange.ReadSome());
    if (!body.empty()) co_return Fail(Code::kInvalid, "send an archive or name an input, not both");
  }
  CO_ASSIGN_OR_RETURN(std::string answer,
                      co_await call.service.inspections().Answer(std::move(inspection)));
  co_return co_await call.ReplyText(std::move(answer));
}

constexpr Route kRoutes[] = {
    {"POST", "/v1/inspect", Access::kTenant,
     "input limit timeout include read lines skip_bytes grep ignore_case table group_by delimiter "
     "decimal header_line total_rows short_rows",
     Inspect},
};

}  // namespace

std::span<const Route> InspectRoutes() { return kRoutes; }

}  // namespace bulkhead::api
