#include "gate/patch/line_diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

namespace bulkhead {
namespace {

constexpr size_t kContext = 3;
// One search remembers half the square of this many positions.
constexpr size_t kMaxEdits = 2000;

struct Line {
  std::string_view text;  // With its newline, if it has one.
  bool common = false;
};
using Lines = std::span<Line>;

std::vector<Line> SplitLines(std::string_view text) {
  std::vector<Line> lines;
  lines.reserve(static_cast<size_t>(std::ranges::count(text, '\n')) + 1);
  while (!text.empty()) {
    lines.push_back({text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1)});
    text.remove_prefix(lines.back().text.size());
  }
  return lines;
}

int64_t CostOf(const Line& line) { return 1 + static_cast<int64_t>(line.text.size() / 32); }

void PairUp(Line& old_line, Line& new_line) { old_line.common = new_line.common = true; }

void TrimCommonEnds(Lines& before, Lines& after) {
  while (!before.empty() && !after.empty() && before.front().text == after.front().text) {
    PairUp(before.front(), after.front());
    before = before.subspan(1);
    after = after.subspan(1);
  }
  while (!before.empty() && !after.empty() && before.back().text == after.back().text) {
    PairUp(before.back(), after.back());
    before = before.first(before.size() - 1);
    after = after.first(after.size() - 1);
  }
}

// Myers's greedy search. reach[e][r] is how many old lines are behind the best way with `e` edits,
// of which `r` are removals.
class Search {
 public:
  Search(Lines before, Lines after) : before_(before), after_(after) {}

  // Marks nothing if it gives up.
  bool Run(int64_t& effort) {
    for (size_t edits = 0; edits <= kMaxEdits; ++edits) {
      reach_.emplace_back(edits + 1);
      for (size_t removals = 0; removals <= edits; ++removals) {
        if (--effort < 0) return false;
        size_t x = StartOf(edits, removals);
        size_t y = x + edits - 2 * removals;
        for (; x < before_.size() && y < after_.size(); ++x, ++y) {
          effort -= CostOf(before_[x]);
          if (before_[x].text != after_[y].text) break;
        }
        reach_[edits][removals] = static_cast<uint32_t>(x);
        if (x < before_.size() || y < after_.size()) continue;
        Retrace(edits, removals);
        return true;
      }
    }
    return false;
  }

 private:
  bool EndsWithRemoval(size_t edits, size_t removals) const {
    return removals == edits ||
           (removals > 0 && reach_[edits - 1][removals - 1] >= reach_[edits - 1][removals]);
  }

  size_t StartOf(size_t edits, size_t removals) const {
    if (edits == 0) return 0;
    return EndsWithRemoval(edits, removals) ? reach_[edits - 1][removals - 1] + 1
                                            : reach_[edits - 1][removals];
  }

  void Retrace(size_t edits, size_t removals) {
    for (;; --edits) {
      for (size_t x = StartOf(edits, removals); x < reach_[edits][removals]; ++x) {
        PairUp(before_[x], after_[x + edits - 2 * removals]);
      }
      if (edits == 0) return;
      if (EndsWithRemoval(edits, removals)) --removals;
    }
  }

  Lines before_;
  Lines after_;
  std::vector<std::vector<uint32_t>> reach_;
};

bool MarkCommon(Lines before, Lines after, int64_t& effort) {
  TrimCommonEnds(before, after);
  return before.empty() || after.empty() || Search(before, after).Run(effort);
}

using Anchor = std::pair<size_t, size_t>;  // An old line's index and a new one's.

// The lines that come once on each side. Sorted, not hashed, since the text could choose its
// hashes.
std::vector<Anchor> UniqueLines(Lines before, Lines after) {
  const auto text = [&](size_t n) {
    return n < before.size() ? before[n].text : after[n - before.size()].text;
  };
  std::vector<uint32_t> order(before.size() + after.size());
  for (uint32_t n = 0; n < order.size(); ++n) order[n] = n;
  std::ranges::sort(order, {}, [&](uint32_t n) { return std::pair(text(n), n); });
  std::vector<Anchor> unique;
  for (size_t start = 0, end = 0; start < order.size(); start = end) {
    while (end < order.size() && text(order[end]) == text(order[start])) ++end;
    if (end - start == 2 && order[start] < before.size() && order[start + 1] >= before.size()) {
      unique.emplace_back(order[start], order[start + 1] - before.size());
    }
  }
  std::ranges::sort(unique);
  return unique;
}

// The most of them that are in the same order on both sides.
std::vector<Anchor> LongestChain(const std::vector<Anchor>& anchors) {
  std::vector<size_t> tails;
  std::vector<size_t> previous(anchors.size());
  for (size_t n = 0; n < anchors.size(); ++n) {
    const auto place = std::ranges::lower_bound(tails, anchors[n].second, {},
                                                [&](size_t tail) { return anchors[tail].second; });
    if (place != tails.begin()) previous[n] = *(place - 1);
    if (place == tails.end()) {
      tails.push_back(n);
    } else {
      *place = n;
    }
  }
  std::vector<Anchor> chain(tails.size());
  for (size_t left = chain.size(), n = tails.empty() ? 0 : tails.back(); left > 0;
       n = previous[n]) {
    chain[--left] = anchors[n];
  }
  return chain;
}

// For more edits than one search takes: searches between the lines that plainly stayed.
void MarkBetweenAnchors(Lines before, Lines after, int64_t& effort) {
  const auto depth = static_cast<int64_t>(std::bit_width(before.size() + after.size()));
  for (const Lines side : {before, after}) {
    for (const Line& line : side) effort -= 2 * depth * CostOf(line);
  }
  if (effort < 0) return;
  size_t x = 0;
  size_t y = 0;
  for (const auto& [old_index, new_index] : LongestChain(UniqueLines(before, after))) {
    MarkCommon(before.subspan(x, old_index - x), after.subspan(y, new_index - y), effort);
    PairUp(before[old_index], after[new_index]);
    x = old_index + 1;
    y = new_index + 1;
  }
  if (x > 0) MarkCommon(before.subspan(x), after.subspan(y), effort);
}

std::string Range(size_t start, size_t count) {
  if (count == 1) return std::to_string(start + 1);
  return fmt::format("{},{}", count == 0 ? start : start + 1, count);
}

void AppendLine(std::string& out, char sign, const Line& line) {
  out += sign;
  out += line.text;
  if (!line.text.ends_with('\n')) out += "\n\\ No newline at end of file\n";
}

void AppendHunk(std::string& out, Lines before, Lines after) {
  for (size_t x = 0, y = 0; x < before.size() || y < after.size();) {
    if (x < before.size() && !before[x].common) {
      AppendLine(out, '-', before[x++]);
    } else if (y < after.size() && !after[y].common) {
      AppendLine(out, '+', after[y++]);
    } else {
      AppendLine(out, ' ', before[x++]);
      ++y;
    }
  }
}

std::string FormatHunks(Lines before, Lines after) {
  size_t x = 0;
  size_t y = 0;
  const auto skip_common = [&] {
    const size_t start = x;
    for (; x < before.size() && y < after.size() && before[x].common && after[y].common; ++y) ++x;
    return x - start;
  };
  const auto ended = [&] { return x == before.size() && y == after.size(); };
  std::string out;
  for (size_t common = skip_common(); !ended();) {
    const size_t old_start = x - std::min(common, kContext);
    const size_t new_start = y - std::min(common, kContext);
    do {
      while (x < before.size() && !before[x].common) ++x;
      while (y < after.size() && !after[y].common) ++y;
      common = skip_common();
    } while (common <= 2 * kContext && !ended());
    const size_t unshown = common - std::min(common, kContext);
    const Lines old_lines = before.subspan(old_start, x - unshown - old_start);
    const Lines new_lines = after.subspan(new_start, y - unshown - new_start);
    out += fmt::format("@@ -{} +{} @@\n", Range(old_start, old_lines.size()),
                       Range(new_start, new_lines.size()));
    AppendHunk(out, old_lines, new_lines);
  }
  return out;
}

}  // namespace

std::string UnifiedHunks(std::string_view before, std::string_view after, int64_t& effort) {
  std::vector<Line> old_lines = SplitLines(before);
  std::vector<Line> new_lines = SplitLines(after);
  Lines old_rest = old_lines;
  Lines new_rest = new_lines;
  TrimCommonEnds(old_rest, new_rest);
  if (!MarkCommon(old_rest, new_rest, effort)) MarkBetweenAnchors(old_rest, new_rest, effort);
  return FormatHunks(old_lines, new_lines);
}

}  // namespace bulkhead
