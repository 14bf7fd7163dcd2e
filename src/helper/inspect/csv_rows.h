// libcsv, fed a line at a time so that each row knows its line.
#pragma once

#include <csv.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace bulkhead::inspect {

struct Row {
  uint64_t line = 0;               // On which it begins.
  std::vector<std::string> cells;  // Trimmed.
};

class CsvRows {
 public:
  // wire::kNoDelimiter makes each row one cell.
  explicit CsvRows(char delimiter);
  CsvRows(const CsvRows&) = delete;
  CsvRows& operator=(const CsvRows&) = delete;
  ~CsvRows() { csv_free(&parser_); }

  // Gives the row that this line of UTF-8 ends, valid until the next call. Null if it ends none, or
  // an empty one. After a failure the parser is of no use.
  Result<const Row*> Feed(uint64_t number, std::string_view line);
  // Refuses a file that ends within quotes.
  Result<> Finish() const;

 private:
  size_t Parse(std::string_view bytes);

  csv_parser parser_{};
  Row row_;
  size_t row_bytes_ = 0;
  bool row_ended_ = true;
};

}  // namespace bulkhead::inspect
