#include "check/report.h"

#include <cmath>

#include "cli/console.h"

namespace bulkhead::check {
namespace {

double ToMicrosecond(double milliseconds) { return std::round(milliseconds * 1000) / 1000; }

// Rounded so that the figure shown is on the same side of its target as the one that was judged.
double Shown(const Verdict& verdict) {
  const double hundredths = *verdict.value * 100;
  return (verdict.kind == Verdict::Kind::kAtMost ? std::ceil(hundredths) : std::floor(hundredths)) /
         100;
}

struct Wording {
  std::string_view bound;
  std::string_view json_bound;
  std::string_view unit;
  std::string_view json_unit;
};

Wording WordingOf(const Verdict& verdict) {
  using enum Verdict::Kind;
  if (verdict.kind == kAtLeastTimes) return {"at least", "at_least", "times as fast", "times"};
  if (verdict.kind == kAtMost) return {"at most", "at_most", verdict.unit, verdict.unit};
  const std::string_view unit = verdict.kind == kUnderMiB ? "MiB" : verdict.unit;
  return {"under", "under", unit, unit};
}

std::string Cell(double milliseconds) { return fmt::format("{:.2f}", milliseconds); }

cli::Table CallsTable(const std::vector<Series>& all) {
  cli::Table table{{"", "CONTENDER", "RUNS", "MEDIAN MS", "P95 MS"}};
  for (const Series& series : all) {
    if (series.samples_ms.empty()) {
      table.push_back({"", series.name, "0", "-", "-", "not measured: " + series.not_measured});
    } else {
      table.push_back({"", series.name, std::to_string(series.samples_ms.size()),
                       Cell(Median(series.samples_ms)), Cell(Percentile(series.samples_ms, 95))});
    }
  }
  return table;
}

cli::Table PhasesTable(const std::vector<Series>& all) {
  cli::Table table{{"", "IN THE DAEMON, MEDIAN MS"}};
  for (const Series& series : all) {
    if (series.phases.empty()) continue;
    std::vector<std::string>& row = table.emplace_back(std::vector<std::string>{"", series.name});
    for (const Phase& phase : series.phases) {
      if (table.size() == 2) table.front().push_back(phase.name);
      row.push_back(Cell(Median(phase.samples_ms)));
    }
  }
  return table;
}

cli::Table VerdictsTable(const std::vector<Verdict>& verdicts) {
  cli::Table table{{"", "FIGURE", "MEASURED", "TARGET"}};
  for (const Verdict& verdict : verdicts) {
    const Wording wording = WordingOf(verdict);
    std::string target = fmt::format("{} {}", wording.bound, verdict.target);
    if (!verdict.value) {
      table.push_back({"", verdict.name, "-", std::move(target), "not measured"});
      continue;
    }
    table.push_back({"", verdict.name, fmt::format("{:.2f} {}", Shown(verdict), wording.unit),
                     std::move(target), *verdict.Met() ? "met" : "MISSED"});
  }
  return table;
}

cli::Table ConditionsTable(const Findings& findings) {
  cli::Table table{{"", "CONDITIONS"}};
  for (const auto& [name, value] : findings.conditions) table.push_back({"", name, value});
  return table;
}

json::object SeriesJson(const Series& series) {
  json::object object;
  object["runs"] = series.samples_ms.size();
  if (series.samples_ms.empty()) {
    object["not_measured"] = series.not_measured;
    return object;
  }
  object["median_ms"] = ToMicrosecond(Median(series.samples_ms));
  object["p95_ms"] = Percentile(series.samples_ms, 95);
  if (series.phases.empty()) return object;
  json::object& phases = object["timings_ms"].emplace_object();
  for (const Phase& phase : series.phases) {
    phases[phase.name] = ToMicrosecond(Median(phase.samples_ms));
  }
  return object;
}

json::object VerdictJson(const Verdict& verdict) {
  const Wording wording = WordingOf(verdict);
  json::object object;
  object["name"] = verdict.name;
  object["value"] = verdict.value ? json::value(Shown(verdict)) : json::value();
  object["unit"] = wording.json_unit;
  object[wording.json_bound] = verdict.target;
  object["met"] = verdict.value ? json::value(*verdict.Met()) : json::value();
  return object;
}

}  // namespace

std::string ToText(const Findings& findings) {
  std::string text = "\n";
  for (const cli::Table& table : {ConditionsTable(findings), CallsTable(findings.series),
                                  PhasesTable(findings.series), VerdictsTable(findings.verdicts)}) {
    if (table.size() > 1) text += cli::Aligned(table) + "\n";
  }
  return text;
}

json::object ToJson(const Findings& findings) {
  json::object report;
  json::object& conditions = report["conditions"].emplace_object();
  for (const auto& [name, value] : findings.conditions) conditions[name] = value;
  json::object& contenders = report["contenders"].emplace_object();
  for (const Series& series : findings.series) contenders[series.name] = SeriesJson(series);
  json::array& targets = report["targets"].emplace_array();
  for (const Verdict& verdict : findings.verdicts) targets.emplace_back(VerdictJson(verdict));
  return report;
}

}  // namespace bulkhead::check
