// Git's ignore rules, kept in step with a walk down a folder.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/dir.h"

namespace bulkhead::cli {

// Reads .gitignore files and each repository's info/exclude. It reads neither the index nor the
// user's configuration, so a tracked file that matches a rule is ignored like any other.
class GitIgnore {
 public:
  // Starts in the folder `path`, with the rules of a repository around it unless they ignore it.
  static Result<GitIgnore> ForFolder(const std::string& path);

  // Moves into `folder`, the present folder's entry `name`.
  Result<> Enter(const Dir& folder, std::string_view name);
  void Leave();

  // Judges an entry of the present folder. `.git` is always ignored.
  bool Ignores(const std::string& name, bool is_folder) const;

 private:
  struct Rule {
    std::string name;  // A pattern for the last name of a path.
    std::string path;  // If not empty, one for all of the path below the rule's folder.
    bool negated = false;
    bool folders_only = false;
  };

  struct Level {
    std::string path;  // Ends with a slash.
    std::vector<Rule> rules;
    bool is_repository = false;
  };

  static void AddRules(std::string_view text, std::vector<Rule>& rules);

  std::vector<Level> levels_;
};

}  // namespace bulkhead::cli
