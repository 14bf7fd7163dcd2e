// Adds up a table's rows as they come. Which decimal mark the file uses shows only at its end, so
// every sum is kept for both.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "helper/inspect/csv_rows.h"
#include "helper/inspect/decimal.h"
#include "model/json.h"

namespace bulkhead::inspect {

using Sum = std::array<Decimal, 2>;  // By Mark.

void AddTo(Sum& sum, const Cell& number);

// A row with one cell for each column.
struct Record {
  Row row;
  std::vector<Cell> cells;
};

class TableSums {
 public:
  // A blank name is a column that is reported only if it has values.
  // Where semicolons separate, a point in another column is as likely a date's as a decimal one.
  TableSums(const std::vector<std::string>& names, std::optional<Mark> mark, bool may_borrow_point);

  // `column` is a name, in any case, or a number from 1.
  Result<> GroupBy(std::string_view column);
  Result<> Add(const Record& record);

  uint64_t rows() const { return rows_; }
  const Sum& sum(size_t column) const { return columns_[column].sum; }

  // Fills in rows, columns and groups, and adds to `notes`.
  Result<> Describe(uint64_t max_groups, json::object& answer,
                    std::vector<std::string>& notes) const;

 private:
  // The first cell of some sort, for a message.
  struct Example {
    uint64_t line = 0;
    std::string text;
    explicit operator bool() const { return line != 0; }
    std::string Words() const;
  };
  struct Column {
    std::string name;
    bool named = false;
    uint64_t numbers = 0;
    uint64_t texts = 0;
    uint64_t missing = 0;
    Sum sum;
    std::string_view unit;
    Example text, placeholder, with_unit, other_unit;
    Example two_ways;             // It has a different value with each mark.
    std::array<Example, 2> only;  // It is a number with only this mark.
  };
  struct Group {
    uint64_t rows = 0;
    std::map<size_t, Sum> sums;  // By column.
  };

  static void Count(Column& column, const Cell& cell, uint64_t line, const std::string& text);
  std::optional<std::string> WhyNoSum(const Column& column) const;
  Result<Mark> MarkOf(const Column& column, std::vector<std::string>& notes) const;

  std::vector<Column> columns_;
  std::optional<Mark> mark_;
  bool may_borrow_point_;
  std::optional<size_t> group_column_;
  std::map<std::string, Group> groups_;
  size_t group_bytes_ = 0;
  uint64_t rows_ = 0;
};

}  // namespace bulkhead::inspect
