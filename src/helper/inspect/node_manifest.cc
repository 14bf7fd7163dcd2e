// package.json.
#include "helper/inspect/manifests.h"
#include "model/json.h"

namespace bulkhead::inspect {
namespace {

// What `npm install` runs, in its order. Only the first three run for a package from a registry.
constexpr const char* kLifecycle[] = {"preinstall", "install", "postinstall", "prepublish",
                                      "preprepare", "prepare", "postprepare", "dependencies"};
constexpr size_t kRunByEveryPackage = 3;

constexpr std::pair<const char*, const char*> kScopes[] = {{"dependencies", "run"},
                                                           {"devDependencies", "dev"},
                                                           {"optionalDependencies", "optional"},
                                                           {"peerDependencies", "peer"}};

const json::object& Member(const json::object& object, std::string_view name) {
  static const json::object none;
  const json::value* member = object.if_contains(name);
  return member && member->is_object() ? member->get_object() : none;
}

std::string TextOf(const json::value& value) {
  return value.is_string() ? std::string(value.get_string()) : JsonText(value);
}

}  // namespace

void ReadPackageJson(const Project& project, const std::string& text, Manifest& manifest) {
  const Result<json::value> document = ParseJson(text);
  if (!document || !document->is_object()) {
    manifest.problems.push_back("not read: " +
                                (document ? "it is not a JSON object" : document.error().message));
    return;
  }
  const json::object& top = document->get_object();
  const json::object& scripts = Member(top, "scripts");
  const std::string folder = FolderOf(manifest.path);
  const bool is_installed = ("/" + folder).contains("/node_modules/");
  for (const char* name :
       std::span(kLifecycle).first(is_installed ? kRunByEveryPackage : std::size(kLifecycle))) {
    if (const json::value* script = scripts.if_contains(name)) {
      manifest.hooks.push_back({"npm_script", fmt::format("{}: {}", name, TextOf(*script))});
    }
  }
  if (project.nodes().contains(folder + "binding.gyp") && !scripts.contains("install") &&
      !scripts.contains("preinstall")) {
    manifest.hooks.push_back({"npm_script", "install: node-gyp rebuild, because of binding.gyp"});
  }
  // What an installed package needs is not what the project declares.
  if (is_installed) return;

  manifest.is_package = true;
  manifest.is_dynamic = top.contains("workspaces");
  for (const auto& [field, scope] : kScopes) {
    for (const auto& entry : Member(top, field)) {
      manifest.dependencies.push_back({"npm", entry.key(), TextOf(entry.value()), scope});
    }
  }
  if (scripts.contains("start")) manifest.commands.push_back({"npm", "start"});
  const std::string entry_point = top.contains("main") ? TextOf(top.at("main")) : "index.js";
  // `npm init` writes a test script that only fails.
  if (scripts.contains("test") && !TextOf(scripts.at("test")).contains("no test specified")) {
    manifest.commands.push_back({"npm", "test"});
  }
  if (project.Find(folder + entry_point)) {
    manifest.commands.push_back({"node", (entry_point.starts_with('-') ? "./" : "") + entry_point});
  }
}

}  // namespace bulkhead::inspect
