#include "gate/logs/tail.h"

#include <algorithm>

#include "gate/logs/log_file.h"

namespace bulkhead {
namespace {

// Past this many runs a stream stops recording where the others came in between, so that tiny
// alternating writes cannot cost far more in bookkeeping than in bytes.
constexpr size_t kMaxExactRuns = 4096;

}  // namespace

size_t LogTail::Append(FrameKind stream, uint16_t step, std::string_view bytes) {
  if (bytes.empty()) return 0;
  const size_t offered = size() + bytes.size();
  Stream& held = *std::ranges::find(streams_, stream, &Stream::kind);
  const bool continues =
      !held.runs.empty() && held.runs.back().step == step &&
      (held.runs.back().order == last_order_ || held.runs.size() >= kMaxExactRuns);
  if (!continues) held.runs.push_back({.order = ++last_order_, .length = 0, .step = step});
  held.runs.back().length += bytes.size();
  held.bytes.insert(held.bytes.end(), bytes.begin(), bytes.end());
  if (offered > capacity_) Shrink();
  return offered - size();
}

size_t LogTail::size() const {
  size_t total = 0;
  for (const Stream& stream : streams_) total += stream.bytes.size();
  return total;
}

std::string LogTail::TakeFrames(uint32_t generation) {
  std::string frames;
  while (Stream* stream = WithOldestRun()) {
    const Run& run = stream->runs.front();
    std::string payload(std::min(run.length, kMaxLogPayload), '\0');
    std::copy_n(stream->bytes.begin(), payload.size(), payload.data());
    frames += EncodeFrame(stream->kind, generation, run.step, payload);
    stream->DropOldest(payload.size());
  }
  return frames;
}

void LogTail::Stream::DropOldest(size_t count) {
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(count));
  while (count > 0) {
    const size_t taken = std::min(count, runs.front().length);
    count -= taken;
    runs.front().length -= taken;
    if (runs.front().length == 0) runs.pop_front();
  }
}

// From the smallest stream up, each may keep an equal share of the room that is left.
void LogTail::Shrink() {
  std::array<Stream*, 3> by_size{&streams_[0], &streams_[1], &streams_[2]};
  std::ranges::sort(by_size, {}, [](const Stream* stream) { return stream->bytes.size(); });
  size_t room = capacity_;
  size_t sharers = by_size.size();
  for (Stream* stream : by_size) {
    const size_t kept = std::min(stream->bytes.size(), room / sharers--);
    stream->DropOldest(stream->bytes.size() - kept);
    room -= kept;
  }
}

LogTail::Stream* LogTail::WithOldestRun() {
  Stream& oldest = *std::ranges::min_element(streams_, {}, [](const Stream& stream) {
    return stream.runs.empty() ? UINT64_MAX : stream.runs.front().order;
  });
  return oldest.runs.empty() ? nullptr : &oldest;
}

}  // namespace bulkhead
