#include "cli/job_tables.h"

#include "cli/fields.h"
#include "cli/verdict.h"
#include "model/units.h"

namespace bulkhead::cli {

std::string CommandLine(const json::value& holder) {
  if (const std::string session = Text(holder, "session"); !session.empty())
    return "(session " + session + ")";
  std::string line;
  for (const json::value& element : List(holder, "command")) {
    const std::string word = Text(element);
    if (!line.empty()) line += ' ';
    line += word.empty() || word.contains(' ') ? "'" + word + "'" : word;
  }
  return line;
}

std::string Shortened(std::string text) {
  size_t end = 60;
  if (text.size() <= end) return text;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return text.replace(end, std::string::npos, "...");
}

std::string Pairs(const json::value& object) {
  std::string text;
  if (!object.is_object()) return text;
  for (const auto& field : object.get_object()) {
    text.append(text.empty() ? "" : " ").append(field.key()).append("=" + Text(field.value()));
  }
  return text;
}

namespace {

std::string StepSummary(const json::value& step) {
  const std::string code = Text(step, "exit_code");
  const std::string end = Flag(step, "cached") ? "cached"
                          : code.empty()       ? "stopped"
                                               : "exit " + code;
  return fmt::format("{} ({}, {} ms)", CommandLine(step), end, Text(step, "elapsed_ms"));
}

}  // namespace

Table JobsTable(const json::value& list) {
  Table table{{"ID", "STATUS", "EXIT", "CREATED", "COMMAND"}};
  for (const json::value& job : List(list, "jobs")) {
    table.push_back({Text(job, "id"), StatusWord(job), Text(job, "exit_code"),
                     Text(job, "created_at"), Shortened(CommandLine(job))});
  }
  return table;
}

Table DetailsTable(const json::value& result) {
  Table table;
  const auto add = [&](std::string name, std::string value) {
    if (!value.empty()) table.push_back({std::move(name), std::move(value)});
  };
  for (const char* name : {"id", "tenant", "state", "outcome", "exit_code", "signal", "generation",
                           "created_at", "finished_at"}) {
    add(name, Text(result, name));
  }
  add("queue", Text(result, "queue"));
  add("waiting", Text(Field(result, "waiting"), "message"));
  add("error", Text(Field(result, "error"), "message"));
  add("command", CommandLine(result));
  add("labels", Pairs(Field(result, "labels")));
  if (const json::value& prepare = Field(result, "prepare"); prepare.is_object()) {
    add("prepare", StepSummary(prepare));
  }
  for (const json::value& step : List(result, "steps")) add("step", StepSummary(step));
  for (const json::value& artifact : List(result, "artifacts")) {
    add("artifact",
        fmt::format("{} ({})", Text(artifact, "path"), FormatSize(Count(artifact, "size"))));
  }
  for (const json::value& entry : List(result, "rejected")) {
    add("rejected", fmt::format("{} ({})", Text(entry, "path"), Text(entry, "reason")));
  }
  if (Flag(result, "partial")) add("partial", "true");
  for (const char* name : {"logs", "usage", "timings_ms"}) add(name, Pairs(Field(result, name)));
  for (const char* name : {"runtime", "image", "image_digest"}) {
    add(name, Text(Field(result, "record"), name));
  }
  return table;
}

Table OutcomeTable(const json::value& result) {
  return Table(1, {Text(result, "id"), StatusWord(result)});
}

Table ArtifactsTable(const json::value& result) {
  Table table{{"SIZE", "SHA256", "PATH"}};
  for (const json::value& artifact : List(result, "artifacts")) {
    table.push_back({FormatSize(Count(artifact, "size")), Text(artifact, "sha256").substr(0, 12),
                     Text(artifact, "path")});
  }
  return table;
}

}  // namespace bulkhead::cli
