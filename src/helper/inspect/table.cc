// Reads a table once, and decides which of its rows are data.
#include <re2/re2.h>

#include <algorithm>

#include "base/escape.h"
#include "helper/inspect/answer.h"
#include "helper/inspect/lines.h"
#include "helper/inspect/table_layout.h"
#include "helper/inspect/table_sums.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kSampleBytes = 256 * 1024;
constexpr size_t kSampleLines = 1000;
constexpr size_t kMaxRowNotes = 20;
constexpr size_t kMaxLabelBytes = 80;
// With fewer rows above it, a last row that equals their sum is often chance: 1, 2, 3.
constexpr uint64_t kRowsBeyondChance = 4;

enum class Label : uint8_t {
  kNone,
  kLoose,  // "Total for March", but also "Total Energies".
  kExact,
};

Label LabelOf(const Record& record) {
  static const std::string words =
      "(?:(?:grand |sub-? "
      "?|sous-|zwischen|gesamt|end)?(?:totals?|sum|summe)|gesamt|insgesamt|totale|"
      "totaal|somme|suma|summa|soma|razem|итого|всего|合计|合計|总计|합계|average|"
      "(?:opening|closing) balance)";
  static const RE2 exact("(?i)[^\\pL\\pN]*" + words + "[^\\pL\\pN]*");
  static const RE2 loose("(?i)^" + words + "(?:$|[ :(])| " + words + ":?$");
  Label label = Label::kNone;
  for (size_t i = 0; i < record.cells.size(); ++i) {
    const std::string& text = record.row.cells[i];
    if (!record.cells[i].is_text() || text.size() > kMaxLabelBytes) continue;
    if (RE2::FullMatch(text, exact)) return Label::kExact;
    if (RE2::PartialMatch(text, loose)) label = Label::kLoose;
  }
  return label;
}

size_t CountTexts(const Record& record) {
  return std::ranges::count_if(record.cells, &Cell::is_text);
}

bool HasNumbers(const Record& record) {
  return std::ranges::any_of(record.cells, &Cell::is_number);
}

bool LooksLikeFooter(const Record& record) {
  return !HasNumbers(record) && CountTexts(record) == 1;
}

class Table {
 public:
  Table(const wire::AskTable& ask, Layout layout)
      : ask_(ask),
        layout_(std::move(layout)),
        parser_(layout_.delimiter),
        sums_(layout_.names,
              ask.decimal_mark ? std::optional(ask.decimal_mark == ',' ? kComma : kPoint)
                               : std::nullopt,
              /*may_borrow_point=*/layout_.delimiter != ';'),
        section_(layout_.names.size()),
        named_width_(layout_.names.size()) {
    while (layout_.has_header && named_width_ > 1 && layout_.names[named_width_ - 1].empty())
      --named_width_;
    if (layout_.title_rows > 0) {
      notes_.push_back(fmt::format("the header is line {}, and the rows above it are left out",
                                   layout_.first_line));
    }
  }

  Result<> Begin() { return ask_.group_by ? sums_.GroupBy(*ask_.group_by) : Result<>(); }

  Result<> Feed(uint64_t number, std::string_view line) {
    if (number < layout_.first_line) return {};
    ASSIGN_OR_RETURN(const Row* row, parser_.Feed(number, line));
    if (!row || (layout_.has_header && row->line == layout_.first_line)) return {};
    if (row->cells == layout_.names) return LeaveOut(row->line, "it repeats the header");
    ASSIGN_OR_RETURN(const bool whole, CheckWidth(*row));
    if (!whole) return LeaveOut(row->line, "it is short");
    Record record{*row};
    record.row.cells.resize(layout_.names.size());
    record.cells.reserve(layout_.names.size());
    for (const std::string& text : record.row.cells) record.cells.push_back(ReadCell(text));
    // A row is judged once it is known whether it is the last, or the last above a footer.
    RETURN_IF_ERROR(Settle(/*is_last=*/LooksLikeFooter(record)));
    held_ = std::move(record);
    return {};
  }

  Result<json::object> Finish(uint64_t limit, bool guessed_encoding) {
    RETURN_IF_ERROR(parser_.Finish());
    if (LooksLikeFooter(held_) && previous_values_ > 1) {
      notes_.push_back(
          fmt::format("line {} is counted as a row, though it may be a footer", held_.row.line));
    }
    RETURN_IF_ERROR(Settle(/*is_last=*/true));
    if (rows_left_out_ > kMaxRowNotes) {
      notes_.push_back(fmt::format("{} more rows are left out", rows_left_out_ - kMaxRowNotes));
    }
    if (guessed_encoding)
      notes_.emplace_back("the file is not UTF-8, so it is read as Windows-1252");
    json::object answer{{"path", Shown(ask_.path)},
                        {"delimiter", DelimiterName(layout_.delimiter)},
                        {"header_line", layout_.has_header ? layout_.first_line : 0}};
    RETURN_IF_ERROR(sums_.Describe(limit, answer, notes_));
    answer["notes"] = json::array(notes_.begin(), notes_.end());
    return answer;
  }

 private:
  // Of the held row's numbers other than 0, how many there are and how many equal the sum of their
  // column: all of it, or since the last total.
  struct Agreement {
    size_t numbers = 0;
    size_t sums = 0;
  };

  Result<> LeaveOut(uint64_t line, std::string_view why) {
    if (++rows_left_out_ <= kMaxRowNotes)
      notes_.push_back(fmt::format("line {} is left out: {}", line, why));
    return {};
  }

  // False for a row to leave out. A row of another width may have its values in the wrong columns.
  Result<bool> CheckWidth(const Row& row) const {
    const size_t width = row.cells.size();
    const size_t columns = layout_.names.size();
    if (width > columns &&
        (width != layout_.usual_width ||
         !std::ranges::all_of(std::span(row.cells).subspan(columns), &std::string::empty))) {
      return Fail(Code::kInvalid,
                  "line {} has {} fields, but the table has {} columns; quote each value that "
                  "holds the delimiter, or give --delimiter or --header-line",
                  row.line, width, columns);
    }
    if (width >= named_width_ || ask_.short_rows == wire::Rows::kKeep) return true;
    if (ask_.short_rows == wire::Rows::kSkip) return false;
    return Fail(Code::kInvalid,
                "line {} has only {} of {} fields; give --short-rows keep if its last ones are "
                "empty, or --short-rows skip if it is no data",
                row.line, width, named_width_);
  }

  Agreement Compare() const {
    Agreement agreement;
    for (size_t i = 0; i < held_.cells.size(); ++i) {
      const auto& with = held_.cells[i].with;
      if (!held_.cells[i].is_number() || (with[kPoint] ? with[kPoint] : with[kComma])->is_zero())
        continue;
      ++agreement.numbers;
      agreement.sums += std::ranges::any_of(kMarks, [&](Mark mark) {
        return with[mark] == sums_.sum(i)[mark] || with[mark] == section_[i][mark];
      });
    }
    return agreement;
  }

  enum class Verdict : uint8_t { kData, kProbablyData, kDoubtful, kTotal };

  Verdict Judge(bool is_last) const {
    if (!HasNumbers(held_)) return Verdict::kData;
    const Label label = LabelOf(held_);
    const bool sparse = CountTexts(held_) < previous_texts_;

    const Agreement agreement = Compare();
    const bool some_agree = agreement.sums > 0;
    const bool all_agree = some_agree && agreement.sums == agreement.numbers;
    if (label == Label::kExact) return all_agree ? Verdict::kTotal : Verdict::kDoubtful;
    if (label == Label::kLoose) {
      if (all_agree && section_rows_ != 1) return Verdict::kTotal;
      return some_agree || sparse ? Verdict::kDoubtful : Verdict::kProbablyData;
    }
    // Bare numbers at the foot of a table may be a total that is rounded or wrong.
    if (is_last && sparse && CountTexts(held_) == 0) return Verdict::kDoubtful;
    if (!some_agree || sums_.rows() < 2) return Verdict::kData;
    const bool beyond_chance = sums_.rows() >= kRowsBeyondChance;
    if (!is_last && !sparse)
      return all_agree && beyond_chance ? Verdict::kProbablyData : Verdict::kData;
    if (sparse ? is_last || all_agree : all_agree && beyond_chance) return Verdict::kDoubtful;
    return is_last && (all_agree || beyond_chance) ? Verdict::kProbablyData : Verdict::kData;
  }

  Result<> Settle(bool is_last) {
    if (held_.cells.empty()) return {};
    const uint64_t line = held_.row.line;
    if (sums_.rows() == 0 && !HasNumbers(held_) && CountTexts(held_) == 0 &&
        std::ranges::count(held_.row.cells, "") > 0) {
      held_.cells.clear();
      return LeaveOut(line, "it has only marks such as '-', as a row of units does");
    }
    const Verdict verdict = ask_.total_rows == wire::Rows::kKeep ? Verdict::kData : Judge(is_last);
    if (verdict == Verdict::kTotal ||
        (verdict != Verdict::kData && ask_.total_rows == wire::Rows::kSkip)) {
      RETURN_IF_ERROR(LeaveOut(line, "it is a total"));
      section_.assign(section_.size(), Sum());
      section_rows_ = 0;
    } else if (verdict == Verdict::kDoubtful) {
      return Fail(Code::kInvalid,
                  "line {} may be data or a total; give --total-rows keep to count it, or "
                  "--total-rows skip to leave it out",
                  line);
    } else {
      if (verdict == Verdict::kProbablyData && notes_.size() < 2 * kMaxRowNotes) {
        notes_.push_back(
            fmt::format("line {} is counted; if it is a total, give --total-rows skip", line));
      }
      RETURN_IF_ERROR(sums_.Add(held_));
      for (size_t i = 0; i < section_.size(); ++i) AddTo(section_[i], held_.cells[i]);
      ++section_rows_;
      previous_texts_ = CountTexts(held_);
      previous_values_ = previous_texts_ + std::ranges::count_if(held_.cells, &Cell::is_number);
    }
    held_.cells.clear();
    return {};
  }

  const wire::AskTable& ask_;
  Layout layout_;
  CsvRows parser_;
  TableSums sums_;
  std::vector<Sum> section_;  // Since the last total.
  uint64_t section_rows_ = 0;
  size_t named_width_;
  Record held_;  // None if it has no cells.
  size_t previous_texts_ = 0;
  size_t previous_values_ = 0;
  uint64_t rows_left_out_ = 0;
  std::vector<std::string> notes_;
};

Result<json::object> ReadTable(const Content& content, const wire::AskTable& ask, uint64_t limit) {
  LineReader lines(content);
  std::vector<NumberedLine> sample;
  for (size_t bytes = 0; bytes < kSampleBytes && sample.size() < kSampleLines;) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, lines.Next());
    if (!line) break;
    if (lines.number() < ask.header_line || (sample.empty() && Trim(*line).empty())) continue;
    sample.push_back({lines.number(), std::string(*line)});
    bytes += line->size();
  }
  ASSIGN_OR_RETURN(Layout layout, FindLayout(sample, ask));
  Table table(ask, std::move(layout));
  RETURN_IF_ERROR(table.Begin());
  for (const NumberedLine& line : sample) RETURN_IF_ERROR(table.Feed(line.number, line.text));
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> line, lines.Next());
    if (!line) return table.Finish(limit, lines.guessed());
    RETURN_IF_ERROR(table.Feed(lines.number(), *line));
  }
}

}  // namespace

Result<json::object> Answer(const Project& project, const wire::AskTable& ask, uint64_t limit) {
  ASSIGN_OR_RETURN(const Node* file, project.FindText(ask.path));
  json::object answer;
  const Result<> read =
      project.Read({file->ordinal}, [&](auto, const Content& content) -> Result<bool> {
        ASSIGN_OR_RETURN(answer, ReadTable(content, ask, limit));
        return false;
      });
  if (!read) return Within(Quoted(ask.path), read.error());
  return answer;
}

}  // namespace bulkhead::inspect
