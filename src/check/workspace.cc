#include "check/workspace.h"

#include <array>
#include <climits>

#include "base/escape.h"
#include "base/ids.h"
#include "base/log.h"
#include "cli/text.h"

namespace bulkhead::check {

Result<Workspace> Workspace::Create() {
  std::string parent(cli::Variable("TMPDIR"));
  if (parent.empty()) parent = "/var/tmp";
  // runc refuses a root whose path has a symlink in it.
  std::array<char, PATH_MAX> resolved{};
  if (!realpath(parent.c_str(), resolved.data())) {
    return FailErrno("cannot use the temporary folder {}", Quoted(parent));
  }
  Workspace workspace;
  workspace.parent_path_ = resolved.data();
  workspace.name_ = "bulkhead-check-" + RandomName();
  ASSIGN_OR_RETURN(workspace.parent_, Dir::Open(workspace.parent_path_));
  ASSIGN_OR_RETURN(workspace.dir_, workspace.parent_.MakeDirs(workspace.name_));
  return workspace;
}

Workspace::~Workspace() {
  if (dir_) LogIfError(parent_.RemoveTree(name_));
}

std::string Workspace::PathOf(std::string_view entry) const {
  return fmt::format("{}/{}/{}", parent_path_, name_, entry);
}

}  // namespace bulkhead::check
