// The folders of this machine that the model may name. A path is absolute, or counts from the first
// of them. It may hold no "..", pass through no symlink and not enter Bulkhead's state folder.
#pragma once

#include <string>
#include <vector>

#include "base/dir.h"
#include "cli/output_files.h"

namespace bulkhead::cli::mcp {

class HostFolders {
 public:
  enum class Access : uint8_t { kRead, kWrite };

  // `path` is the user's, and its symlinks are followed now. Of nested folders the inner one
  // counts.
  Result<> Add(const std::string& path, Access access);
  // A sentence for the model.
  std::string Describe() const;

  Result<std::string> Absolute(const std::string& path) const;
  // A regular file or a folder.
  Result<Fd> Open(const std::string& path) const;

  // Whether the path's spelling lets Write write it. Changes nothing.
  Result<> CheckWritable(const std::string& path) const;
  // Replaces a regular file in one step, or makes it with its parents. Nothing goes into `.git`.
  Result<> Write(const std::string& path, const Content& content, bool executable = false) const;

 private:
  using Names = std::vector<std::string>;

  struct Folder {
    std::string path;  // Without symlinks.
    Names given;       // As the user spelt it, made absolute.
    Dir dir;
    Access access;
  };

  struct Place {
    const Folder* folder;
    Names below;
  };

  Result<Place> Locate(const std::string& path, Access access) const;
  // Of all the place's names but the last.
  static Result<Dir> OpenParent(const Place& place, bool make);

  std::vector<Folder> folders_;
};

}  // namespace bulkhead::cli::mcp
