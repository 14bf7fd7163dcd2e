// What a project's manifests declare. They are read, and never run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "helper/inspect/project.h"

namespace bulkhead::inspect {

struct Dependency {
  std::string_view ecosystem;  // The name that --prepare-allow has for its registry.
  std::string name;
  std::string requirement;  // The versions, or where it comes from.
  std::string scope;        // "run", "build", "dev", or the name of an optional group.
};

// Something that runs when the project is installed or built.
struct Hook {
  std::string_view kind;
  std::string detail;
};

struct Manifest {
  std::string path;
  std::vector<Dependency> dependencies;
  std::vector<Hook> hooks;
  // Why the two lists may be incomplete.
  std::vector<std::string> problems;
  // Further files of requirements, from the manifest's folder.
  std::vector<std::string> includes;
  // It describes a package that can be installed.
  bool is_package = false;
  // It has dependencies that only running it would tell.
  bool is_dynamic = false;
  // How to start the project, best first.
  std::vector<std::vector<std::string>> commands;

  // `text` is a requirement as pip takes it.
  void Require(std::string_view text, std::string_view scope);
};

// Of every manifest in the project, the outermost first.
Result<std::vector<Manifest>> ReadManifests(const Project& project);

// Each fills in a manifest that has its path. `text` is UTF-8 with "\n" for line ends.
using ManifestReader = void(const Project& project, const std::string& text, Manifest& manifest);

// python_manifests.cc
ManifestReader ReadRequirements, ReadSetupPy, ReadSetupCfg, ReadPth, ReadCustomize;
// toml_manifests.cc
ManifestReader ReadPyproject, ReadCargo;
// node_manifest.cc
ManifestReader ReadPackageJson;

}  // namespace bulkhead::inspect
