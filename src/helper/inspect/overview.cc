// What a project holds, needs and would run.
#include <algorithm>

#include "base/shell.h"
#include "helper/inspect/answer.h"
#include "helper/inspect/lines.h"
#include "helper/inspect/suggestion.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kMaxFindings = 2000;
constexpr size_t kMaxFieldBytes = 500;

using Item = std::map<std::string, Node>::value_type;

json::object Describe(const std::string& path, const Node& node) {
  json::object entry{{"path", Shown(path)}, {"kind", KindName(node.kind)}, {"size", node.size}};
  if (node.executable) entry["executable"] = true;
  if (node.kind == Kind::kSymlink) entry["target"] = Shown(node.target);
  return entry;
}

void AddTree(const Project& project, const std::string& include, uint64_t limit,
             json::object& answer, json::object& left_out) {
  std::vector<std::pair<ptrdiff_t, const Item*>> chosen;
  uint64_t files = 0;
  uint64_t bytes = 0;
  for (const Item& item : project.nodes()) {
    if (IsFile(item.second.kind)) {
      ++files;
      bytes += item.second.size;
    }
    if (project.Selects(include, item.first)) {
      chosen.emplace_back(std::ranges::count(item.first, '/'), &item);
    }
  }
  // The deepest go first, so that a large .git or node_modules does not crowd out the rest.
  std::ranges::sort(chosen, {},
                    [](const auto& entry) { return std::tie(entry.first, entry.second->first); });
  left_out["tree"] = chosen.size() - std::min(chosen.size(), limit);
  chosen.resize(std::min(chosen.size(), limit));
  std::ranges::sort(chosen, [](const auto& left, const auto& right) {
    const auto rank = [](unsigned char byte) { return byte == '/' ? -1 : byte; };
    return std::ranges::lexicographical_compare(left.second->first, right.second->first, {}, rank,
                                                rank);
  });
  answer["files"] = files;
  answer["bytes"] = bytes;
  json::array& tree = answer["tree"].emplace_array();
  for (const auto& entry : chosen)
    tree.emplace_back(Describe(entry.second->first, entry.second->second));
}

// One list of the answer, from the same member of each manifest.
template <typename Finding, typename Describer>
void AddFindings(std::span<const Manifest> manifests, std::vector<Finding> Manifest::* member,
                 std::string_view name, Describer describe, json::object& answer,
                 json::object& left_out) {
  json::array& list = answer[name].emplace_array();
  uint64_t count = 0;
  for (const Manifest& manifest : manifests) {
    for (const Finding& finding : manifest.*member) {
      if (++count > kMaxFindings) continue;
      json::object entry = describe(finding);
      entry["path"] = Shown(manifest.path, kMaxFieldBytes);
      list.emplace_back(std::move(entry));
    }
  }
  left_out[name] = count - list.size();
}

json::object DescribeDependency(const Dependency& dependency) {
  return {{"ecosystem", dependency.ecosystem},
          {"name", Shown(dependency.name, kMaxFieldBytes)},
          {"requirement", Shown(dependency.requirement, kMaxFieldBytes)},
          {"scope", Shown(dependency.scope, kMaxFieldBytes)}};
}

json::object DescribeHook(const Hook& hook) {
  return {{"kind", hook.kind}, {"detail", Shown(hook.detail, kMaxFieldBytes)}};
}

json::object DescribeProblem(const std::string& problem) {
  json::object entry;
  entry["problem"] = Shown(problem, kMaxFieldBytes);
  return entry;
}

json::value DescribeRun(const Project& project, std::span<const Manifest> manifests) {
  if (project.refused()) return nullptr;
  const std::vector<std::string> arguments = SuggestArguments(project, manifests);
  json::object run;
  run["line"] = "bulkhead run --input . " + ShellLine(arguments);
  run["arguments"] = json::array(arguments.begin(), arguments.end());
  return run;
}

}  // namespace

Result<json::object> Answer(const Project& project, const wire::AskOverview& ask, uint64_t limit) {
  ASSIGN_OR_RETURN(const std::vector<Manifest> manifests, ReadManifests(project));
  json::object answer;
  json::object left_out;
  answer["root"] = Shown(project.root());
  AddTree(project, ask.include, limit, answer, left_out);
  AddFindings(manifests, &Manifest::dependencies, "dependencies", DescribeDependency, answer,
              left_out);
  AddFindings(manifests, &Manifest::hooks, "install_hooks", DescribeHook, answer, left_out);
  AddFindings(manifests, &Manifest::problems, "problems", DescribeProblem, answer, left_out);
  json::array& unsafe = answer["unsafe"].emplace_array();
  for (const Hazard& hazard : project.hazards()) {
    unsafe.push_back({{"path", hazard.name},
                      {"reason", hazard.reason},
                      {"detail", hazard.detail},
                      {"refused", hazard.refused}});
  }
  left_out["unsafe"] = project.hazard_count() - unsafe.size();
  answer["left_out"] = std::move(left_out);
  answer["run"] = DescribeRun(project, manifests);
  return answer;
}

}  // namespace bulkhead::inspect
