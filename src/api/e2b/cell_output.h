// Turns what a kernel writes during one execution into the lines that E2B's clients read. No I/O.
//
// The kernel's two streams carry the cell's own output, and among it frames: the execution's
// marker, a letter, four hexadecimal digits, and that many bytes.
//   B  The cell has begun, and can be interrupted. It holds the execution count.
//   M  Begins a message: "value", "display" or "error".
//   F  Names the message's next field.
//   T  A part of that field's text.
//   E  Ends the message.
//   D  This stream has no more. It is the only frame that standard error carries.
//
// The cell can write frames too. Whatever comes, each line is valid JSON in ASCII, with known
// fields.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/json.h"

namespace bulkhead::api::e2b {

// With its newline. Some clients garble a character that two chunks share, so it is all ASCII.
std::string AsciiLine(const json::object& message);
std::string ErrorLine(std::string_view name, std::string_view value,
                      std::string_view traceback = "");
// `stream` is 1 or 2.
std::string TextLine(uint8_t stream, std::string_view text);

class CellOutput {
 public:
  // The daemon holds one result at a time, and counts it as it may be once escaped.
  static constexpr size_t kMaxResultBytes = 8 << 20;
  // For the fields "json" and "data", which take far more once parsed.
  static constexpr size_t kMaxJsonBytes = 1 << 20;
  static constexpr size_t kMaxErrorBytes = 256 << 10;

  // Past `max_bytes` of text and results, only a notice and one error are given.
  CellOutput(std::string marker, uint64_t max_bytes);

  // Gives whole lines. `stream` is 1 or 2.
  std::string Feed(uint8_t stream, std::string_view bytes);
  // What was held back, for when the kernel has died.
  std::string Finish();

  bool begun() const { return begun_; }
  bool done() const { return streams_[0].done && streams_[1].done; }

 private:
  struct Stream {
    std::string unread;  // May be the start of a frame.
    std::string text;    // Not yet given. Between calls, at most the start of a character.
    bool done = false;
  };
  enum class Kind : uint8_t { kNone, kValue, kDisplay, kError };

  Stream& StreamOf(uint8_t stream) { return streams_[stream == 1 ? 0 : 1]; }
  void GiveText(uint8_t stream, bool whole);
  void TakeFrame(char letter, std::string_view payload);
  void NameField(std::string_view name);
  void AddToField(std::string_view text);
  void GiveMessage();
  void DropMessage();
  void Overflow();

  std::string marker_;
  uint64_t max_bytes_;
  uint64_t left_;
  std::array<Stream, 2> streams_;
  std::string lines_;
  bool begun_ = false;
  bool failed_ = false;
  bool overflowed_ = false;

  // The message that is arriving.
  Kind kind_ = Kind::kNone;
  std::map<std::string, std::string, std::less<>> fields_;
  std::string* field_ = nullptr;
  size_t message_bytes_ = 0;
};

}  // namespace bulkhead::api::e2b
