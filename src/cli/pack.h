// Turning a path into the body of an upload. These open and check the path at once; its content is
// read when the body is written.
#pragma once

#include <string>
#include <vector>

#include "cli/client.h"

namespace bulkhead::cli {

struct InputFilter {
  std::vector<std::string> exclude;
  bool gitignore = false;
};

// A folder becomes a tar without owners, an archive goes as it is, and any other file becomes a
// tar of that one file. Special files are skipped with a warning, and the state folder without.
Result<Body> PackInput(const std::string& path, InputFilter filter);
// The same for what the caller has opened, which `path` only names.
Result<Body> PackInput(Fd opened, const std::string& path, InputFilter filter);

// A folder becomes a tar with owners and hard links, in which mount points are empty and special
// files are absent. A file or a pipe goes as it is.
Result<Body> PackImage(const std::string& path);

// What `file` gives until its end, which may be a pipe's or a terminal's. Errors call it `name`.
Result<> CopyStream(const Fd& file, std::string_view name, const Sink& sink);

}  // namespace bulkhead::cli
