// Works out a table's delimiter and header from its first lines, or says why it cannot.
#pragma once

#include <string>
#include <vector>

#include "wire/inspector_protocol.h"

namespace bulkhead::inspect {

struct NumberedLine {
  uint64_t number = 0;
  std::string text;
};

struct Layout {
  char delimiter = ',';
  uint64_t first_line = 0;  // Of the header, or of the data if there is no header.
  // The header's cells. Without a header, blanks.
  std::vector<std::string> names;
  bool has_header = true;
  size_t usual_width = 0;  // Of the rows.
  size_t title_rows = 0;   // Rows above the header that were left out unasked.
};

// `sample` begins at the header's line if `ask` names one, and otherwise at the first.
Result<Layout> FindLayout(std::vector<NumberedLine> sample, const wire::AskTable& ask);

std::string DelimiterName(char delimiter);

}  // namespace bulkhead::inspect
