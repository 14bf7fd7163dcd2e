// A tool's result as the model reads it: the server's own lines, and then blocks of untrusted text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/json.h"

namespace bulkhead::cli::mcp {

// Escapes all but newlines and tabs that EscapeLine does, invisible characters that can carry text,
// and whatever looks like a block's marker.
std::string Defused(std::string_view text);

// The longest start of `text`, in whole characters, that is at most `most` bytes once defused.
std::string_view FittingStart(std::string_view text, size_t most);

// The start and the end of a stream, in bounded memory.
class Excerpt {
 public:
  explicit Excerpt(size_t most) : most_(most) {}

  void Add(std::string_view bytes);
  uint64_t size() const { return size_; }
  // Defused, in at most `most` bytes beside a line that says how much is missing.
  std::string Show(size_t most) const;

 private:
  size_t most_;
  uint64_t size_ = 0;
  std::string start_;
  std::string end_;  // It overlaps the start in a short stream.
};

class Reply {
 public:
  // The blocks share `most_bytes`.
  explicit Reply(size_t most_bytes) : most_bytes_(most_bytes) {}

  // Nothing that a sandbox or a project chose may be in it.
  void Say(std::string_view line) { lines_.append(line).append("\n"); }
  // Adds to the block of that name, which is a literal.
  void Quote(std::string_view name, std::string_view bytes);
  void MarkFailed() { failed_ = true; }

  json::object ToJson() const;

 private:
  size_t most_bytes_;
  std::string lines_;
  std::vector<std::pair<std::string_view, Excerpt>> blocks_;
  bool failed_ = false;
};

}  // namespace bulkhead::cli::mcp
