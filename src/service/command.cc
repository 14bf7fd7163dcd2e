#include "service/command.h"

#include <algorithm>
#include <csignal>

namespace bulkhead {
namespace {

// Outputs that take turns byte by byte cost far more than their bytes.
constexpr size_t kMaxChunksKept = 1024;
constexpr uint64_t kMaxTailBytes = 256 * kKiB;
constexpr int kLastSignal = 64;

}  // namespace

Command::Command(uint32_t id, CommandSpec spec, uint64_t max_log, std::shared_ptr<GuestLink> link,
                 OnTaken taken)
    : id_(id),
      spec_(std::move(spec)),
      max_log_(max_log),
      link_(std::move(link)),
      taken_(std::move(taken)),
      input_open_(spec_.open_stdin || spec_.terminal) {}

Task<Result<>> Command::AwaitStart() {
  co_await changed_.Until([&] { return pid_ != 0 || end_; });
  if (pid_ != 0) co_return Result<>();
  co_return Failure(end_->error.value_or(Error{Code::kUnavailable, "the command never started"}));
}

Task<Result<>> Command::SendInput(std::string_view bytes) {
  const Semaphore::Permit turn = co_await typing_.Acquire();
  if (!input_open_) co_return Fail(Code::kConflict, "the command's standard input is not open");
  const std::shared_ptr<GuestLink> link = link_;
  if (link && co_await link->SendInput(id_, bytes)) co_return Result<>();
  co_return Fail(Code::kConflict, "the command has ended");
}

Result<> Command::CloseInput() {
  if (spec_.terminal)
    return Fail(Code::kInvalid, "a terminal's input cannot be closed; send it Ctrl-D");
  if (std::exchange(input_open_, false) && link_) link_->CloseInput(id_);
  return {};
}

Result<> Command::CheckReachable() const {
  if (!link_) return Fail(Code::kNotFound, "the command has ended");
  if (link_->said().backlog() > wire::kMaxHostFrameBytes)
    return Fail(Code::kBusy, "the sandbox is not answering");
  return {};
}

Result<> Command::SendSignal(int number) {
  if (number < 1 || number > kLastSignal)
    return Fail(Code::kInvalid, "there is no signal {}", number);
  RETURN_IF_ERROR(CheckReachable());
  killed_ |= number == SIGKILL;
  link_->Ask(wire::Kill{id_, static_cast<uint8_t>(number)});
  return {};
}

Result<> Command::Resize(TerminalSize size) {
  RETURN_IF_ERROR(CheckReachable());
  if (!spec_.terminal) return Fail(Code::kInvalid, "the command has no terminal");
  spec_.terminal = size;
  link_->Ask(wire::Resize{id_, {size.columns, size.rows}});
  return {};
}

void Command::Take(const wire::Data& data) {
  const uint8_t stream = data.channel.fd;
  std::string_view bytes = data.bytes;
  (stream == 1 ? totals_.stdout_bytes : totals_.stderr_bytes) += bytes.size();
  untaken_.at(stream) += static_cast<uint32_t>(bytes.size());

  const uint64_t tail_room = std::min(max_log_ / 2, kMaxTailBytes);
  const std::string_view head = bytes.substr(0, max_log_ - tail_room - kept_to_);
  Append(stream, head);
  bytes.remove_prefix(head.size());
  if (!bytes.empty()) {
    if (tail_.empty() || tail_.back().stream != stream ||
        tail_.back().bytes.size() >= wire::kMaxChunkBytes)
      tail_.push_back({stream});
    tail_.back().bytes += bytes;
    tail_bytes_ += bytes.size();
  }
  while (tail_bytes_ > tail_room || tail_.size() > kMaxChunksKept) {
    std::string& oldest = tail_.front().bytes;
    const size_t count = tail_.size() > kMaxChunksKept
                             ? oldest.size()
                             : std::min<size_t>(oldest.size(), tail_bytes_ - tail_room);
    oldest.erase(0, count);
    tail_bytes_ -= count;
    totals_.dropped_bytes += count;
    if (oldest.empty()) tail_.pop_front();
  }
  Trim();
  changed_.Notify();
}

void Command::Append(uint8_t stream, std::string_view bytes) {
  if (bytes.empty()) return;
  if (kept_.empty() || kept_.back().second.stream != stream ||
      kept_.back().second.bytes.size() + bytes.size() > kReplayBytes / 4)
    kept_.emplace_back(kept_to_, OutputChunk{stream});
  kept_.back().second.bytes += bytes;
  kept_to_ += bytes.size();
}

void Command::Trim() {
  const uint64_t slowest = cursors_.empty() ? kept_to_ : std::ranges::min(cursors_);
  while (kept_.size() > 1 && kept_[1].first <= slowest &&
         (kept_to_ - kept_[1].first >= kReplayBytes || kept_.size() > kMaxChunksKept)) {
    kept_.pop_front();
  }
  if (slowest < kept_to_ || !taken_) return;
  for (const uint8_t stream : {1, 2}) {
    if (untaken_.at(stream) > 0) taken_({id_, stream}, std::exchange(untaken_.at(stream), 0));
  }
}

void Command::Finish(CommandEnd end) {
  for (const OutputChunk& chunk : std::exchange(tail_, {})) Append(chunk.stream, chunk.bytes);
  end_ = std::move(end);
  link_.reset();
  taken_ = nullptr;
  Trim();
  changed_.Notify();
}

OutputReader::OutputReader(std::shared_ptr<Command> command, From from)
    : command_(std::move(command)) {
  const bool replays = from == From::kEarliestKept && !command_->kept_.empty();
  cursor_ = command_->cursors_.insert(command_->cursors_.end(),
                                      replays ? command_->kept_.front().first : command_->kept_to_);
}

OutputReader::~OutputReader() {
  command_->cursors_.erase(cursor_);
  command_->Trim();
}

Task<std::optional<OutputChunk>> OutputReader::Next(Clock::time_point deadline) {
  Command& command = *command_;
  uint64_t& cursor = *cursor_;
  while (!interrupted_ && cursor == command.kept_to_ && !command.end_) {
    if (!co_await command.changed_.Wait(deadline)) break;
  }
  if (interrupted_ || cursor == command.kept_to_) co_return std::nullopt;
  const auto& [offset, kept] = *std::prev(std::ranges::upper_bound(
      command.kept_, cursor, {}, &std::pair<uint64_t, OutputChunk>::first));
  OutputChunk chunk{kept.stream, kept.bytes.substr(cursor - offset)};
  cursor += chunk.bytes.size();
  command.Trim();
  co_return chunk;
}

bool OutputReader::done() const { return command_->end_ && *cursor_ == command_->kept_to_; }

void OutputReader::Interrupt() {
  interrupted_ = true;
  command_->changed_.Notify();
}

}  // namespace bulkhead
