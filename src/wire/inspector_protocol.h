// How the daemon runs bulkhead-inspector.
//
// The jail starts it as it does bulkhead-helper (wire/helper_protocol.h), but gives it nowhere to
// write. It has two descriptors besides 0 to 2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wire/helper_protocol.h"

namespace bulkhead::wire {

// A SOCK_STREAM socket: the inspector reads an InspectRequest to its end, writes an InspectReply
// and exits.
constexpr int kInspectorControlFd = 3;
// An archive that is open for reading, or the top of a read-only mount.
constexpr int kInspectorSourceFd = 4;

constexpr size_t kMaxInspectRequestBytes = 32 * 1024;
constexpr size_t kMaxInspectReplyBytes = 16 * 1024 * 1024;

struct AskOverview {
  std::string include;  // A glob that narrows the tree, or "".
  WIRE_FIELDS(include)
};

struct AskRead {
  std::string path;
  uint64_t first_line = 1;
  uint64_t last_line = UINT64_MAX;
  uint64_t skip_bytes = 0;  // Of each line.
  WIRE_FIELDS(path, first_line, last_line, skip_bytes)
};

struct AskGrep {
  std::string pattern;
  bool ignore_case = false;
  std::string include;
  WIRE_FIELDS(pattern, ignore_case, include)
};

// What to do with rows of a doubtful kind. kUnsaid refuses those that the file does not explain.
enum class Rows : uint8_t { kUnsaid, kKeep, kSkip };

// For a table with one column. No line holds it.
constexpr char kNoDelimiter = '\n';

// Whatever is absent is worked out from the file.
struct AskTable {
  std::string path;
  std::optional<std::string> group_by;
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  std::optional<uint64_t> header_line;  // 0 if the table has no header.
  Rows total_rows = Rows::kUnsaid;
  Rows short_rows = Rows::kUnsaid;
  WIRE_FIELDS(path, group_by, delimiter, decimal_mark, header_line, total_rows, short_rows)
};

struct Question {
  std::variant<AskOverview, AskRead, AskGrep, AskTable> subject;
  uint64_t limit = 0;  // Of the entries, lines, matches or groups in the answer.
  WIRE_FIELDS(subject, limit)
};

struct InspectRequest {
  Question question;
  UnpackLimits limits;
  WIRE_FIELDS(question, limits)
};

struct InspectReply {
  std::optional<Error> error;
  std::string json;  // An object, as docs/inspect.md describes.
  WIRE_FIELDS(error, json)
};

}  // namespace bulkhead::wire
