// pyproject.toml and Cargo.toml.
#include <toml++/toml.h>

#include <algorithm>

#include "base/escape.h"
#include "base/text.h"
#include "helper/inspect/manifests.h"

namespace bulkhead::inspect {
namespace {

using View = toml::node_view<const toml::node>;

// toml++ recurses once for each part of a dotted key, without a limit.
constexpr ptrdiff_t kMaxDotsInLine = 256;

std::optional<toml::table> Parse(const std::string& text, Manifest& manifest) {
  for (const std::string_view line : Split(text, '\n')) {
    if (std::ranges::count(line, '.') <= kMaxDotsInLine) continue;
    manifest.problems.push_back(fmt::format("not read: a line has over {} dots", kMaxDotsInLine));
    return std::nullopt;
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    manifest.problems.push_back(fmt::format("not read: line {} is not valid TOML ({})",
                                            error.source().begin.line, error.description()));
    return std::nullopt;
  }
}

std::string TextOf(View view) { return view.value_or(std::string()); }

// Of an array, or of one string.
std::vector<std::string> Strings(View view) {
  std::vector<std::string> strings;
  if (view.is_string()) strings.push_back(TextOf(view));
  for (size_t i = 0; view[i]; ++i) {
    if (view[i].is_string()) strings.push_back(TextOf(view[i]));
  }
  return strings;
}

std::vector<std::pair<std::string, View>> Entries(View view) {
  std::vector<std::pair<std::string, View>> entries;
  if (const toml::table* table = view.as_table()) {
    for (const auto& [key, value] : *table) entries.emplace_back(key.str(), View(value));
  }
  return entries;
}

// Poetry and Cargo give a version, or a table that may name another source. Poetry also has lists.
std::string RequirementOf(View view) {
  std::string text = TextOf(view.is_table() ? view["version"] : view);
  for (size_t i = 0; view[i]; ++i) text.append(i > 0 ? " or " : "").append(RequirementOf(view[i]));
  for (const char* key : {"package", "git", "rev", "tag", "branch", "path", "url", "registry"}) {
    if (view[key]) text += fmt::format("{}{}={}", text.empty() ? "" : " ", key, TextOf(view[key]));
  }
  return text.empty() && view["workspace"] ? "workspace" : text;
}

void AddTable(View table, std::string_view ecosystem, const std::string& scope,
              Manifest& manifest) {
  for (const auto& [name, value] : Entries(table)) {
    if (ecosystem == "pypi" && name == "python") continue;
    manifest.dependencies.push_back({ecosystem, name, RequirementOf(value),
                                     value["optional"].value_or(false) ? "optional" : scope});
  }
}

void AddList(View list, std::string_view scope, Manifest& manifest) {
  for (const std::string& requirement : Strings(list)) manifest.Require(requirement, scope);
}

void ReadBackend(View system, Manifest& manifest) {
  AddList(system["requires"], "build", manifest);
  const std::string backend =
      system["build-backend"].value_or(std::string("setuptools.build_meta:__legacy__"));
  std::string folders;
  for (const std::string& folder : Strings(system["backend-path"])) {
    folders.append(folders.empty() ? "" : " or ").append(Quoted(folder));
  }
  if (folders.empty()) {
    manifest.hooks.push_back({"build_backend", "pip runs the build backend " + backend});
  } else {
    manifest.hooks.push_back(
        {"in_tree_backend",
         fmt::format("pip runs the project's own code: {} from {}", backend, folders)});
  }
}

// The settings with which the common backends run a project's own code.
void ReadBuildHooks(const Project& project, View tool, Manifest& manifest) {
  const auto add = [&](std::string_view backend, const std::string& code) {
    manifest.hooks.push_back({"build_hook", fmt::format("{} runs {}", backend, code)});
  };
  const View poetry = tool["poetry"]["build"];
  for (const std::string& script : Strings(poetry.is_table() ? poetry["script"] : poetry)) {
    add("Poetry", script);
  }
  for (const auto& entry : Entries(tool["setuptools"]["cmdclass"])) {
    add("setuptools", TextOf(entry.second));
  }
  std::vector<std::pair<std::string, View>> hatch = Entries(tool["hatch"]["build"]["targets"]);
  hatch.emplace_back("", tool["hatch"]["build"]);
  hatch.emplace_back("", tool["hatch"]["metadata"]);
  for (const auto& place : hatch) {
    for (const auto& [name, hook] : Entries(place.second["hooks"])) {
      add("Hatch", name == "custom" ? hook["path"].value_or(std::string("hatch_build.py"))
                                    : "the plug-in " + name);
    }
  }
  const std::string pdm = tool["pdm"]["build"]["custom-hook"].value_or(std::string("pdm_build.py"));
  if (project.Find(FolderOf(manifest.path) + pdm)) add("PDM", pdm);
}

void ReadCargoDependencies(View holder, Manifest& manifest) {
  AddTable(holder["dependencies"], "crates", "run", manifest);
  for (const char* scope : {"build", "dev"}) {
    for (const char joint : {'-', '_'}) {
      AddTable(holder[fmt::format("{}{}dependencies", scope, joint)], "crates", scope, manifest);
    }
  }
}

}  // namespace

void ReadPyproject(const Project& project, const std::string& text, Manifest& manifest) {
  const std::optional<toml::table> document = Parse(text, manifest);
  if (!document) return;
  const View top(*document);
  const View about = top["project"];
  const View poetry = top["tool"]["poetry"];
  manifest.is_package = about || poetry || top["build-system"];
  if (manifest.is_package) ReadBackend(top["build-system"], manifest);
  ReadBuildHooks(project, top["tool"], manifest);

  AddList(about["dependencies"], "run", manifest);
  for (const View groups : {about["optional-dependencies"], top["dependency-groups"]}) {
    for (const auto& [group, list] : Entries(groups)) AddList(list, group, manifest);
  }
  AddTable(poetry["dependencies"], "pypi", "run", manifest);
  AddTable(poetry["dev-dependencies"], "pypi", "dev", manifest);
  for (const auto& [group, table] : Entries(poetry["group"])) {
    AddTable(table["dependencies"], "pypi", group, manifest);
  }
  if (std::ranges::count(Strings(about["dynamic"]), "dependencies") > 0) {
    manifest.is_dynamic = true;
    manifest.includes = Strings(top["tool"]["setuptools"]["dynamic"]["dependencies"]["file"]);
    if (manifest.includes.empty() && !poetry["dependencies"]) {
      manifest.problems.emplace_back("its dependencies are dynamic, so only a build would tell");
    }
  }
  for (const View scripts : {about["scripts"], poetry["scripts"]}) {
    for (const auto& script : Entries(scripts)) manifest.commands.push_back({script.first});
  }
}

void ReadCargo(const Project& project, const std::string& text, Manifest& manifest) {
  const std::string folder = FolderOf(manifest.path);
  // Even if the rest is unreadable, the usual build script is reported.
  const toml::table document = Parse(text, manifest).value_or(toml::table());
  const View top(document);
  manifest.is_package = top["package"] || top["workspace"];
  manifest.is_dynamic = static_cast<bool>(top["workspace"]);
  ReadCargoDependencies(top, manifest);
  ReadCargoDependencies(top["workspace"], manifest);
  for (const auto& target : Entries(top["target"])) ReadCargoDependencies(target.second, manifest);

  const View build = top["package"]["build"];
  std::vector<std::string> scripts = Strings(build);
  if (scripts.empty() && build.value_or(true) && project.nodes().contains(folder + "build.rs")) {
    scripts.emplace_back("build.rs");
  }
  for (const std::string& script : scripts) {
    manifest.hooks.push_back({"cargo_build_script", "Cargo compiles and runs " + script});
  }
  if (top["lib"]["proc-macro"].value_or(false) || top["lib"]["proc_macro"].value_or(false)) {
    manifest.hooks.push_back({"proc_macro", "the compiler runs this crate's macros"});
  }
  const bool runs = top["bin"] || project.Find(folder + "src/main.rs");
  manifest.commands.push_back({"cargo", runs ? "run" : "test", "--offline"});
}

}  // namespace bulkhead::inspect
