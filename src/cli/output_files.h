// Writing --output and --result, so that a file is either whole or absent.
#pragma once

#include <functional>
#include <string>

#include "base/dir.h"
#include "cli/sink.h"

namespace bulkhead::cli {

// Produces a file's bytes.
using Content = std::function<Result<>(const Sink&)>;

class OutputFolder {
 public:
  // `path` is the user's choice: its symlinks are followed, and it is created if missing. Fails
  // if files cannot be created in it.
  static Result<OutputFolder> Open(const std::string& path);

  // `path` is untrusted. Whatever file or link has its name is replaced, never written through,
  // and a symlink among its parents is an error. A failure leaves the old file as it was.
  Result<> Write(const std::string& path, const Content& content, mode_t mode = 0666) const;
  // With its parents, by the same rules. One that is there already is no error.
  Result<> MakeFolder(const std::string& path) const;

 private:
  explicit OutputFolder(Dir top) : top_(std::move(top)) {}

  Dir top_;
};

class ResultFile {
 public:
  // Fails now if Write is bound to, and changes nothing.
  static Result<ResultFile> Open(const std::string& path);

  // Replaces a regular file in one step. Anything else, such as a FIFO, is written in place.
  Result<> Write(std::string_view text) const;
  Result<> Write(const Content& content) const;

 private:
  ResultFile() = default;

  std::string path_;
  Dir parent_;  // Open if the file is to be replaced.
  mode_t mode_ = 0666;
  int standard_descriptor_ = -1;  // If the file is our own standard output or error.
};

}  // namespace bulkhead::cli
