#include "service/session_files.h"

#include <climits>
#include <csignal>

#include "base/escape.h"

namespace bulkhead {
namespace {

using wire::Errand;

constexpr size_t kMaxListedBytes = 32 * kMiB;
constexpr size_t kMaxAttributeBytes = 16 * kKiB;

Code CodeOf(int number) {
  switch (number) {
    case ENOENT:
      return Code::kNotFound;
    case EEXIST:
    case ENOTEMPTY:
      return Code::kConflict;
    case EACCES:
    case EPERM:
    case EROFS:
      return Code::kForbidden;
    case ENOSPC:
    case EDQUOT:
      return Code::kNoSpace;
    default:
      return Code::kInvalid;
  }
}

Failure Garbled() {
  return Fail(Code::kUnavailable, "the sandbox gave an answer that makes no sense");
}

Result<> CheckPath(const std::string& path) {
  if (path.size() >= PATH_MAX) return Fail(Code::kInvalid, "a path is over {} bytes", PATH_MAX - 1);
  if (path.contains('\0')) return Fail(Code::kInvalid, "the path {} has a NUL", Quoted(path));
  return {};
}

}  // namespace

FileTask::FileTask(std::shared_ptr<Command> command, std::string action)
    : command_(std::move(command)),
      action_(std::move(action)),
      reader_(command_, OutputReader::From::kEarliestKept) {}

FileTask::~FileTask() { std::ignore = command_->SendSignal(SIGKILL); }

void FileTask::Interrupt() {
  reader_.Interrupt();
  command_->GiveUpInput(gone_);
}

// Once the reader has given nothing.
Result<> FileTask::CheckEnd() const {
  if (reader_.interrupted()) return Fail(Code::kCancelled, "{}: it was interrupted", action_);
  if (!reader_.done()) return {};
  const CommandEnd& end = command_->end().value();
  if (end.outcome == Outcome::kSucceeded) return inbox_.empty() ? Result<>() : Garbled();
  if (end.error) return Within(action_, *end.error);
  if (end.ended.signal)
    return Fail(Code::kConflict, "{}: it was killed inside the session", action_);
  const int number = end.ended.exit_code.value_or(EIO);
  if (number == ENXIO) return Fail(Code::kInvalid, "{}: it is not a regular file", action_);
  if (number == ENOBUFS)
    return Fail(Code::kBusy, "{}: changes came too fast, and some were lost", action_);
  Error error = SystemFailure(number, action_).error();
  error.code = CodeOf(number);
  return Failure(std::move(error));
}

Task<Result<std::optional<std::string>>> FileTask::NextFrame(Clock::time_point deadline) {
  constexpr size_t kHead = sizeof(uint32_t);
  while (true) {
    if (const Result<uint32_t> size =
            wire::Decode<uint32_t>(std::string_view(inbox_).substr(0, kHead))) {
      if (*size > wire::kMaxErrandFrameBytes) co_return Garbled();
      if (inbox_.size() >= kHead + *size) {
        std::string frame = inbox_.substr(kHead, *size);
        inbox_.erase(0, kHead + *size);
        co_return frame;
      }
    }
    const std::optional<OutputChunk> chunk = co_await reader_.Next(deadline);
    if (!chunk) break;
    inbox_ += chunk->bytes;
  }
  CO_RETURN_IF_ERROR(CheckEnd());
  co_return std::nullopt;
}

template <typename Answer>
Task<Result<Answer>> FileTask::Expect() {
  CO_ASSIGN_OR_RETURN(const std::optional<std::string> frame, co_await NextFrame(kNoDeadline));
  Result<Answer> answer = wire::Decode<Answer>(frame.value_or(""));
  if (!answer) co_return Garbled();
  co_return answer;
}

Task<Result<wire::Identity>> FileTask::AwaitIdentity() { return Expect<wire::Identity>(); }

Task<Result<std::string>> FileTask::NextBytes() {
  if (!inbox_.empty()) co_return std::exchange(inbox_, {});
  std::optional<OutputChunk> chunk = co_await reader_.Next();
  if (chunk) co_return std::move(chunk->bytes);
  CO_RETURN_IF_ERROR(CheckEnd());
  co_return "";
}

Task<Result<std::optional<wire::FileEvent>>> FileTask::NextEvent(Clock::time_point deadline) {
  CO_ASSIGN_OR_RETURN(const std::optional<std::string> frame, co_await NextFrame(deadline));
  if (!frame && reader_.done()) co_return Fail(Code::kNotFound, "{}: it has been removed", action_);
  if (!frame) co_return std::nullopt;
  Result<wire::FileEvent> event = wire::Decode<wire::FileEvent>(*frame);
  if (!event || event->kind == wire::FileEvent::kWatching ||
      event->kind > wire::FileEvent::kAttributesChanged)
    co_return Garbled();
  co_return std::move(*event);
}

Task<Result<>> FileTask::Send(std::string_view bytes) {
  if (co_await command_->SendInput(bytes, &gone_)) co_return Result<>();
  CO_RETURN_IF_ERROR(co_await NextFrame(kNoDeadline));
  co_return Garbled();
}

Task<Result<wire::FileInfo>> FileTask::Finish() {
  CO_RETURN_IF_ERROR(command_->CloseInput());
  CO_ASSIGN_OR_RETURN(wire::FileInfo info, co_await Expect<wire::FileInfo>());
  // Only by its end has a guest handed the change to the host.
  CO_ASSIGN_OR_RETURN(const std::optional<std::string> more, co_await NextFrame(kNoDeadline));
  if (more) co_return Garbled();
  co_return info;
}

Task<Result<SessionFiles::Running>> SessionFiles::Begin(Errand errand, const char* verb) const {
  CO_RETURN_IF_ERROR(CheckPath(errand.path));
  CO_RETURN_IF_ERROR(CheckPath(errand.target));
  CO_RETURN_IF_ERROR(CheckPath(user_));
  CO_ASSIGN_OR_RETURN(const Account account, co_await live_->Identify(user_));
  errand.passes_modes = passes_modes_;
  errand.path = live_->Locate(account, errand.path);
  errand.target = live_->Locate(account, errand.target);
  std::string action = fmt::format("cannot {} {}", verb, Quoted(errand.path));
  CO_ASSIGN_OR_RETURN(std::shared_ptr<Command> command,
                      live_->StartErrand(account, std::move(errand)));
  co_return std::make_unique<FileTask>(std::move(command), std::move(action));
}

Task<Result<wire::FileInfo>> SessionFiles::Describe(Errand errand, const char* verb) const {
  CO_ASSIGN_OR_RETURN(const Running task, co_await Begin(std::move(errand), verb));
  co_return co_await task->Finish();
}

Task<Result<wire::FileInfo>> SessionFiles::Stat(std::string path) const {
  return Describe({Errand::kStat, std::move(path)}, "examine");
}

Task<Result<wire::FileInfo>> SessionFiles::MakeFolder(std::string path) const {
  return Describe({Errand::kMakeFolder, std::move(path)}, "make the folder");
}

Task<Result<wire::FileInfo>> SessionFiles::Move(std::string path, std::string target) const {
  return Describe({Errand::kMove, std::move(path), std::move(target)}, "move");
}

Task<Result<FileListing>> SessionFiles::List(std::string path, uint32_t depth) const {
  CO_ASSIGN_OR_RETURN(
      const Running task,
      co_await Begin({.kind = Errand::kList, .path = std::move(path), .depth = depth}, "list"));
  FileListing listing;
  std::vector<wire::FileInfo>& entries = listing.entries;
  for (size_t bytes = 0; entries.size() <= kMaxListed && bytes <= kMaxListedBytes;) {
    CO_ASSIGN_OR_RETURN(const std::optional<std::string> frame,
                        co_await task->NextFrame(kNoDeadline));
    if (!frame) co_return listing;
    Result<wire::FileInfo> entry = wire::Decode<wire::FileInfo>(*frame);
    if (!entry) co_return Garbled();
    bytes += frame->size() + entry->attributes.size() * sizeof(wire::Attribute);
    entries.push_back(std::move(*entry));
    if (bytes + entries.capacity() * sizeof(wire::FileInfo) < (listing.memory.size() + 1) * kMiB)
      continue;
    CO_ASSIGN_OR_RETURN(listing.memory.emplace_back(), live_->ClaimBuffer(kMiB));
  }
  co_return Fail(Code::kTooLarge, "{}: it has over {} entries, or {} of names; list less deeply",
                 task->action_, kMaxListed, FormatSize(kMaxListedBytes));
}

Task<Result<>> SessionFiles::Remove(std::string path) const {
  if (path.empty()) co_return Fail(Code::kInvalid, "the path to remove is empty");
  CO_ASSIGN_OR_RETURN(const Running task,
                      co_await Begin({Errand::kRemove, std::move(path)}, "remove"));
  CO_ASSIGN_OR_RETURN(const std::optional<std::string> frame,
                      co_await task->NextFrame(kNoDeadline));
  co_return frame ? Garbled() : Result<>();
}

Task<Result<SessionFiles::Running>> SessionFiles::Read(std::string path) const {
  CO_ASSIGN_OR_RETURN(Running task, co_await Begin({Errand::kRead, std::move(path)}, "read"));
  CO_ASSIGN_OR_RETURN(task->info_, co_await task->Expect<wire::FileInfo>());
  co_return task;
}

Task<Result<SessionFiles::Running>> SessionFiles::Watch(std::string path, bool recursive) const {
  CO_ASSIGN_OR_RETURN(Running task, co_await Begin({.kind = Errand::kWatch,
                                                    .path = std::move(path),
                                                    .depth = recursive ? 2U : 1U},
                                                   "watch"));
  CO_RETURN_IF_ERROR(co_await task->Expect<wire::FileEvent>());
  co_return task;
}

Task<Result<SessionFiles::Running>> SessionFiles::Write(
    std::string path, std::optional<uint32_t> mode, std::vector<wire::Attribute> attributes) const {
  if (wire::Encode(attributes).size() > kMaxAttributeBytes)
    co_return Fail(Code::kTooLarge, "a file's metadata is over {}", FormatSize(kMaxAttributeBytes));
  co_return co_await Begin({.kind = Errand::kWrite,
                            .path = std::move(path),
                            .mode = mode,
                            .attributes = std::move(attributes)},
                           "write");
}

}  // namespace bulkhead
