#include "guest/process.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "wire/frames.h"

namespace bulkhead::guest {

namespace {

// More than a terminal holds.
constexpr size_t kTerminalBytes = 128 * 1024;

}  // namespace

Process::Process(const wire::Exec& exec, Child child, std::string& outbox)
    : id_(exec.process),
      tracked_(exec.tracked),
      is_errand_(exec.errand.has_value()),
      has_terminal_(exec.terminal.has_value()),
      child_(std::move(child)),
      outbox_(outbox) {
  outputs_.fill({.credit = exec.window});
}

bool Process::Spent() const { return reported_ && !child_.pipes[1] && !child_.pipes[2]; }

void Process::Watch(std::vector<pollfd>& watched) const {
  watched.push_back({.fd = input_.empty() ? -1 : child_.pipes[0].get(), .events = POLLOUT});
  for (const uint8_t fd : {1, 2}) {
    watched.push_back(
        {.fd = outputs_[fd].credit > 0 ? child_.pipes[fd].get() : -1, .events = POLLIN});
  }
  watched.push_back({.fd = tracked_ ? child_.report.get() : -1, .events = POLLIN});
}

void Process::Relay(uint8_t fd) {
  if (fd == kWatched - 1) return ReportStart();
  fd == 0 ? RelayInput() : RelayOutput(fd);
}

void Process::ReportStart() {
  if (!tracked_ || !child_.report) return;
  child_.ReadReport();
  if (child_.failure.stage != wire::StartStage::kStarted) return;
  wire::AppendFrame(outbox_, wire::GuestMessage(wire::Spawned{id_, child_.pid}));
}

void Process::Resize(wire::WindowSize size) const {
  if (has_terminal_) std::ignore = SetWindowSize(child_.pipes[1], size);
}

void Process::Abandon() {
  abandoned_ = true;
  outputs_.fill({.credit = UINT64_MAX});
  input_.clear();
  child_.pipes[0].Reset();
  ReportIfDrained();
}

// A terminal passes its bytes on in the background, so only a read can tell that none is left.
void Process::DrainTerminal() {
  while (has_terminal_ && outputs_[1].owed > 0 && outputs_[1].credit > 0) RelayOutput(1);
}

void Process::OnInput(std::string_view bytes) {
  // Once nothing reads, input is dropped and earns no credit, which stops the sender.
  if (child_.pipes[0]) input_ += bytes;
}

void Process::OnInputClosed() {
  input_closed_ = true;
  if (input_.empty()) child_.pipes[0].Reset();
}

void Process::OnCredit(uint8_t fd, uint32_t bytes) {
  if (fd < outputs_.size()) outputs_[fd].credit += bytes;
  DrainTerminal();
}

void Process::OnExit(int wait_status) {
  ReportStart();
  exited_ = DescribeExit(id_, child_, wait_status);
  for (const uint8_t fd : {1, 2}) {
    int waiting = 0;
    if (child_.pipes[fd] && ioctl(child_.pipes[fd].get(), FIONREAD, &waiting) == 0) {
      outputs_[fd].owed = static_cast<size_t>(waiting);
    }
  }
  if (has_terminal_ && child_.pipes[1]) outputs_[1].owed = kTerminalBytes;
  DrainTerminal();
  ReportIfDrained();
  if (!reported_) wire::AppendFrame(outbox_, wire::GuestMessage(wire::Ending{id_}));
}

void Process::RelayInput() {
  const ssize_t written = write(child_.pipes[0].get(), input_.data(), input_.size());
  if (written < 0 && errno == EAGAIN) return;
  if (written > 0) {
    input_.erase(0, static_cast<size_t>(written));
    const wire::Credit credit{{id_, 0}, static_cast<uint32_t>(written)};
    wire::AppendFrame(outbox_, wire::GuestMessage(credit));
  } else {
    input_.clear();
    input_closed_ = true;
  }
  if (input_closed_ && input_.empty()) child_.pipes[0].Reset();
}

void Process::RelayOutput(uint8_t fd) {
  Output& output = outputs_[fd];
  std::array<char, wire::kMaxChunkBytes> buffer;
  const ssize_t got =
      read(child_.pipes[fd].get(), buffer.data(), std::min<uint64_t>(output.credit, buffer.size()));
  if (got < 0 && errno == EAGAIN) {
    output.owed = 0;
  } else if (got > 0) {
    const auto count = static_cast<size_t>(got);
    if (abandoned_) return;
    wire::AppendFrame(outbox_, wire::GuestMessage(wire::Data{{id_, fd}, {buffer.data(), count}}));
    output.credit -= count;
    output.owed -= std::min(output.owed, count);
  } else {
    child_.pipes[fd].Reset();
    output.owed = 0;
  }
  ReportIfDrained();
}

void Process::ReportIfDrained() {
  if (!exited_ || reported_ || outputs_[1].owed > 0 || outputs_[2].owed > 0) return;
  wire::AppendFrame(outbox_, wire::GuestMessage(*exited_));
  reported_ = true;
}

}  // namespace bulkhead::guest
