// What the writer and the readers of a log file agree on, beyond model/log_frame.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/job_result.h"
#include "model/log_frame.h"

namespace bulkhead {

// No frame in a file has a longer payload.
constexpr size_t kMaxLogPayload = 64 * 1024;

// The total that counts this kind of frame, or null if it is not one of the workload's streams.
uint64_t* StreamTotal(LogTotals& totals, FrameKind kind);

std::string EncodeGap(uint64_t dropped_bytes);
// 0 if the payload is not one of EncodeGap's.
uint64_t DecodeGap(std::string_view payload);

}  // namespace bulkhead
