#include "gate/logs/log_file.h"

#include <charconv>

namespace bulkhead {
namespace {

constexpr std::string_view kGapOpening = R"({"dropped_bytes":)";

}  // namespace

uint64_t* StreamTotal(LogTotals& totals, FrameKind kind) {
  switch (kind) {
    case FrameKind::kStdout:
      return &totals.stdout_bytes;
    case FrameKind::kStderr:
      return &totals.stderr_bytes;
    case FrameKind::kPrepare:
      return &totals.prepare_bytes;
    default:
      return nullptr;
  }
}

std::string EncodeGap(uint64_t dropped_bytes) {
  return fmt::format("{}{}}}", kGapOpening, dropped_bytes);
}

uint64_t DecodeGap(std::string_view payload) {
  uint64_t dropped_bytes = 0;
  if (payload.starts_with(kGapOpening)) {
    std::from_chars(payload.begin() + kGapOpening.size(), payload.end(), dropped_bytes);
  }
  return dropped_bytes;
}

}  // namespace bulkhead
