// Lines of text files, chosen by their numbers or by a pattern.
#include <re2/re2.h>

#include "base/escape.h"
#include "helper/inspect/answer.h"
#include "helper/inspect/lines.h"

namespace bulkhead::inspect {
namespace {

// Escaping makes text at most six times as long, so these fit in a reply.
constexpr size_t kMaxTextBytes = 1024 * 1024;
constexpr size_t kMaxReadLineBytes = 4096;
constexpr size_t kMaxMatchLineBytes = 400;
constexpr size_t kBytesBeforeMatch = 100;
constexpr size_t kMaxUnsearched = 100;

// The part of a line from about `offset`, and how much of it is left out on each side.
json::object Excerpt(uint64_t number, std::string_view line, size_t offset, size_t most_bytes) {
  const size_t before = Prefix(line, offset).size();
  const std::string_view text = Prefix(line.substr(before), most_bytes);
  json::object excerpt;
  excerpt["line"] = number;
  excerpt["text"] = text;
  if (before > 0) excerpt["bytes_before"] = before;
  if (before + text.size() < line.size())
    excerpt["bytes_after"] = line.size() - before - text.size();
  return excerpt;
}

class Search {
 public:
  Search(const RE2& pattern, uint64_t limit) : pattern_(pattern), limit_(limit) {}

  // False once there are more matches than the answer holds.
  Result<bool> Scan(const std::vector<std::string_view>& paths, const Content& content) {
    LineReader lines(content);
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<std::string_view> line, lines.Next());
      if (!line) return true;
      const re2::StringPiece text(line->data(), line->size());
      // Finding where it matches takes longer.
      if (!RE2::PartialMatch(text, pattern_)) continue;
      re2::StringPiece match = text;
      if (text.size() > kMaxMatchLineBytes) {
        pattern_.Match(text, 0, text.size(), RE2::UNANCHORED, &match, 1);
      }
      const auto start = static_cast<size_t>(match.data() - text.data());
      for (const std::string_view path : paths) {
        truncated_ = matches_.size() == limit_ || bytes_ > kMaxTextBytes;
        if (truncated_) return false;
        json::object found = Excerpt(
            lines.number(), *line, start - std::min(start, kBytesBeforeMatch), kMaxMatchLineBytes);
        found["path"] = Shown(path);
        matches_.emplace_back(std::move(found));
        bytes_ += path.size() + std::min(line->size(), kMaxMatchLineBytes);
      }
    }
  }

  json::object Finish() {
    json::object answer;
    answer["matches"] = std::move(matches_);
    answer["truncated"] = truncated_;
    return answer;
  }

 private:
  const RE2& pattern_;
  uint64_t limit_;
  json::array matches_;
  size_t bytes_ = 0;
  bool truncated_ = false;
};

}  // namespace

Result<json::object> Answer(const Project& project, const wire::AskRead& ask, uint64_t limit) {
  ASSIGN_OR_RETURN(const Node* file, project.FindText(ask.path));
  json::object answer;
  answer["path"] = Shown(ask.path);
  answer["size"] = file->size;
  answer["next_line"] = nullptr;
  json::array excerpts;
  RETURN_IF_ERROR(project.Read({file->ordinal}, [&](auto, const Content& content) -> Result<bool> {
    LineReader lines(content);
    for (size_t bytes = 0; lines.number() < ask.last_line;) {
      ASSIGN_OR_RETURN(const std::optional<std::string_view> line, lines.Next());
      if (!line) break;
      if (lines.number() < ask.first_line) continue;
      if (excerpts.size() == limit || bytes > kMaxTextBytes) {
        answer["next_line"] = lines.number();
        break;
      }
      excerpts.emplace_back(Excerpt(lines.number(), *line, ask.skip_bytes, kMaxReadLineBytes));
      bytes += std::min(line->size(), kMaxReadLineBytes);
    }
    if (ask.first_line == 1 || !excerpts.empty()) return false;
    return Fail(Code::kInvalid, "{} ends at line {}", Quoted(ask.path), lines.number());
  }));
  answer["lines"] = std::move(excerpts);
  return answer;
}

Result<json::object> Answer(const Project& project, const wire::AskGrep& ask, uint64_t limit) {
  RE2::Options options(RE2::Quiet);
  options.set_case_sensitive(!ask.ignore_case);
  const RE2 pattern(ask.pattern, options);
  if (!pattern.ok()) {
    return Fail(Code::kInvalid, "the pattern is not valid for RE2 ({})", Quoted(pattern.error()));
  }
  // Hard links share an ordinal.
  std::map<uint64_t, std::vector<std::string_view>> paths;
  std::set<uint64_t> ordinals;
  uint64_t binary_files = 0;
  for (const auto& [path, node] : project.nodes()) {
    if (!IsFile(node.kind) || !project.Selects(ask.include, path)) continue;
    if (IsText(node.kind)) {
      paths[node.ordinal].push_back(path);
      ordinals.insert(node.ordinal);
    } else {
      ++binary_files;
    }
  }
  Search search(pattern, limit);
  uint64_t searched = 0;
  json::array unsearched;
  RETURN_IF_ERROR(project.Read(ordinals, [&](uint64_t ordinal, const Content& content) {
    searched += paths[ordinal].size();
    // The index has proved the source whole, so a failure is this file's own.
    const Result<bool> more = search.Scan(paths[ordinal], content);
    if (!more && unsearched.size() < kMaxUnsearched) {
      unsearched.push_back({{"path", Shown(paths[ordinal][0])}, {"problem", more.error().message}});
    }
    return Result<bool>(more.value_or(true));
  }));
  json::object answer = search.Finish();
  answer["searched_files"] = searched;
  answer["binary_files"] = binary_files;
  answer["problems"] = std::move(unsearched);
  return answer;
}

}  // namespace bulkhead::inspect
