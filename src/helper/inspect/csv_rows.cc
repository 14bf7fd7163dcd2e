#include "helper/inspect/csv_rows.h"

#include <algorithm>

#include "helper/inspect/lines.h"
#include "wire/inspector_protocol.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kMaxRowBytes = 1024 * 1024;

}  // namespace

CsvRows::CsvRows(char delimiter) {
  constexpr unsigned char kNeverInUtf8 = 0xff;
  // Left lenient, it would take a stray quote to join two rows into one.
  CHECK(csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL) == 0);
  csv_set_delim(&parser_, delimiter == wire::kNoDelimiter ? kNeverInUtf8 : delimiter);
  csv_set_blk_size(&parser_, 16 * 1024);
}

size_t CsvRows::Parse(std::string_view bytes) {
  const auto on_cell = [](void* cell, size_t size, void* self) {
    static_cast<CsvRows*>(self)->row_.cells.emplace_back(Trim({static_cast<char*>(cell), size}));
  };
  const auto on_end = [](int /*byte*/, void* self) {
    static_cast<CsvRows*>(self)->row_ended_ = true;
  };
  return csv_parse(&parser_, bytes.data(), bytes.size(), on_cell, on_end, this);
}

Result<const Row*> CsvRows::Feed(uint64_t number, std::string_view line) {
  if (std::exchange(row_ended_, false)) {
    row_.line = number;
    row_.cells.clear();
    row_bytes_ = 0;
  }
  row_bytes_ += line.size() + 1;
  if (row_bytes_ > kMaxRowBytes) {
    return Fail(Code::kTooLarge,
                "the row on line {} is over 1 MiB, or has a quote that never closes", row_.line);
  }
  while (!line.empty()) {
    line.remove_prefix(Parse(line));
    if (line.empty()) break;
    if (parser_.quoted) {
      return Fail(Code::kInvalid,
                  "line {} has text after a closing quote; double each quote within a quoted "
                  "field, or give --delimiter",
                  number);
    }
    // A quote within an unquoted field, as in 5" disk, is only text.
    csv_set_opts(&parser_, CSV_REPALL_NL);
    Parse(line.substr(0, 1));
    csv_set_opts(&parser_, CSV_STRICT | CSV_REPALL_NL);
    line.remove_prefix(1);
  }
  Parse("\n");
  const bool is_fence = row_.cells.size() == 1 && row_.cells.front().starts_with("```");
  const bool is_empty = is_fence || std::ranges::all_of(row_.cells, &std::string::empty);
  return row_ended_ && !is_empty ? &row_ : nullptr;
}

Result<> CsvRows::Finish() const {
  if (row_ended_) return {};
  return Fail(Code::kInvalid, "a quote in the row on line {} never closes", row_.line);
}

}  // namespace bulkhead::inspect
