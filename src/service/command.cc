#include "service/command.h"

#include <algorithm>
#include <csignal>

#include "base/rollback.h"

namespace bulkhead {
namespace {

constexpr uint64_t kMaxTailBytes = 256 * kKiB;
constexpr int kLastSignal = 64;

uint64_t TailRoom(uint64_t max_log) { return std::min(max_log / 2, kMaxTailBytes); }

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

Task<Result<>> Command::SendInput(std::string_view bytes, const bool* gone) {
  const auto has_gone = [&] { return gone != nullptr && *gone; };
  while (typing_ && !has_gone()) co_await typed_.Wait();
  if (has_gone()) co_return Fail(Code::kUnavailable, "the client has gone");
  typing_ = true;
  const Rollback pass_on([&] {
    typing_ = false;
    typed_.Notify();
  });
  if (!input_open_) co_return Fail(Code::kConflict, "the command's standard input is not open");
  const std::shared_ptr<GuestLink> link = link_;
  if (link && co_await link->SendInput(id_, bytes, gone)) co_return Result<>();
  co_return Fail(Code::kConflict, "the command has ended");
}

void Command::GiveUpInput(bool& gone) {
  gone = true;
  typed_.Notify();
  if (link_) link_->Nudge();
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
  const std::string_view bytes = data.bytes;
  (stream == 1 ? totals_.stdout_bytes : totals_.stderr_bytes) += bytes.size();
  untaken_.at(stream) += static_cast<uint32_t>(bytes.size());

  const std::string_view head = bytes.substr(0, max_log_ - TailRoom(max_log_) - kept_to());
  kept_.Append(stream, head);
  tail_.Append(stream, bytes.substr(head.size()));
  if (tail_.bytes.size() > TailRoom(max_log_) + kReplayBytes) TrimTail();
  Trim();
  changed_.Notify();
}

void Command::Mixed::Append(uint8_t stream, std::string_view more) {
  bytes += more;
  streams.append(more.size(), static_cast<char>(stream));
}

void Command::Mixed::DropFirst(size_t count) {
  bytes.erase(0, count);
  streams.erase(0, count);
}

void Command::TrimTail() {
  const size_t excess =
      tail_.bytes.size() - std::min<size_t>(tail_.bytes.size(), TailRoom(max_log_));
  tail_.DropFirst(excess);
  totals_.dropped_bytes += excess;
}

void Command::Trim() {
  const uint64_t slowest = cursors_.empty() ? kept_to() : std::ranges::min(cursors_);
  const uint64_t wanted_from =
      std::min(slowest, kept_to() - std::min<uint64_t>(kept_.bytes.size(), kReplayBytes));
  // In large steps, since each moves all that is left.
  const bool is_final = end_ && cursors_.empty();
  if (wanted_from - kept_from_ >= kReplayBytes || is_final) {
    kept_.DropFirst(wanted_from - kept_from_);
    kept_from_ = wanted_from;
  }
  if (is_final) {
    kept_.bytes.shrink_to_fit();
    kept_.streams.shrink_to_fit();
  }
  if (slowest < kept_to() || !taken_) return;
  for (const uint8_t stream : {1, 2}) {
    if (untaken_.at(stream) > 0) taken_({id_, stream}, std::exchange(untaken_.at(stream), 0));
  }
}

void Command::Finish(CommandEnd end) {
  TrimTail();
  const Mixed tail = std::exchange(tail_, {});
  kept_.bytes += tail.bytes;
  kept_.streams += tail.streams;
  end_ = std::move(end);
  link_.reset();
  taken_ = nullptr;
  Trim();
  changed_.Notify();
}

OutputReader::OutputReader(std::shared_ptr<Command> command, From from)
    : command_(std::move(command)) {
  cursor_ = command_->cursors_.insert(command_->cursors_.end(), from == From::kEarliestKept
                                                                    ? command_->kept_from_
                                                                    : command_->kept_to());
}

OutputReader::~OutputReader() {
  command_->cursors_.erase(cursor_);
  command_->Trim();
}

Task<std::optional<OutputChunk>> OutputReader::Next(Clock::time_point deadline) {
  Command& command = *command_;
  uint64_t& cursor = *cursor_;
  while (!interrupted_ && cursor == command.kept_to() && !command.end_) {
    if (!co_await command.changed_.Wait(deadline)) break;
  }
  if (interrupted_ || cursor == command.kept_to()) co_return std::nullopt;
  const size_t start = cursor - command.kept_from_;
  const std::string_view streams =
      std::string_view(command.kept_.streams).substr(start, wire::kMaxChunkBytes);
  const size_t size = std::min(streams.find(streams[0] == 1 ? '\2' : '\1'), streams.size());
  OutputChunk chunk{static_cast<uint8_t>(streams[0]), command.kept_.bytes.substr(start, size)};
  cursor += chunk.bytes.size();
  command.Trim();
  co_return chunk;
}

bool OutputReader::done() const { return command_->end_ && *cursor_ == command_->kept_to(); }

void OutputReader::Interrupt() {
  interrupted_ = true;
  command_->changed_.Notify();
}

}  // namespace bulkhead
