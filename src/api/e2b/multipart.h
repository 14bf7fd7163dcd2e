// multipart/form-data, in bounded memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace bulkhead::api::e2b {

// Takes a body's bytes, split anywhere. Call Next until it wants more before feeding more.
class MultipartParser {
 public:
  static constexpr size_t kMaxHeadBytes = 16 * 1024;

  struct Step {
    enum Kind : uint8_t { kWantsMore, kPartBegins, kBytes, kPartEnds, kDone };

    Kind kind = kWantsMore;
    std::string_view bytes;  // Valid until the next Feed.
    // Of kPartBegins. The second keeps its folders.
    std::string name;
    std::string filename;
  };

  static Result<MultipartParser> For(std::string_view content_type);

  void Feed(std::string_view bytes);
  Result<Step> Next();

 private:
  enum class Place : uint8_t { kPreamble, kAfterDelimiter, kContent, kEpilogue };

  explicit MultipartParser(std::string delimiter) : delimiter_(std::move(delimiter)) {}
  std::string_view rest() const { return std::string_view(buffer_).substr(taken_); }
  Step TakeContent();
  Result<Step> TakeHead();

  std::string delimiter_;
  // The line break lets the first delimiter look like the others.
  std::string buffer_ = "\r\n";
  size_t taken_ = 0;
  Place place_ = Place::kPreamble;
};

}  // namespace bulkhead::api::e2b
