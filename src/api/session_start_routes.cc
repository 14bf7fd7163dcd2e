// Making sessions, and waiting for them to start.

#include "api/session_call.h"
#include "base/log.h"
#include "gate/logs/reader.h"

namespace bulkhead::api {
namespace {

using Ref = Sessions::Ref;

// Sends the output of a session's dependency step and steps, until it has started or failed to.
class StartStream {
 public:
  StartStream(const Call& call, Ref session)
      : exchange_(call.exchange), session_(std::move(session)), hangup_(call, [this] {
          gone_ = true;
          session_->changed->Notify();
        }) {}

  Task<Result<>> Send() {
    const Clock::time_point began = Clock::now();
    exchange_.Begin(200, Untrusted(kAttachType));
    CO_RETURN_IF_ERROR(co_await exchange_.Write(JsonFrame(FrameKind::kJob, ToJson(*session_))));
    bool told_of_wait = false;
    for (bool starting = true; starting;) {
      starting = !co_await session_->changed->Until(
          [&] { return gone_ || session_->state != SessionState::kStarting; },
          Clock::now() + kLookEvery);
      if (gone_) co_return ClientGone();
      if (!job_) continue;
      if (job_->result.state == JobState::kQueued && Clock::now() - began > kShortWait &&
          !std::exchange(told_of_wait, true)) {
        CO_RETURN_IF_ERROR(co_await exchange_.Write(JsonFrame(FrameKind::kJob, ToJson(*session_))));
      }
      CO_RETURN_IF_ERROR(co_await SendLog());
      CO_RETURN_IF_ERROR(co_await SendSteps());
    }
    json::object last = ToJson(*session_);
    last["steps"] = std::move(steps_);
    co_return co_await exchange_.End(JsonFrame(FrameKind::kResult, last));
  }

 private:
  // The session, its log and each step have a signal each, and a task can wait for only one.
  static constexpr auto kLookEvery = std::chrono::milliseconds(50);
  static constexpr auto kShortWait = std::chrono::milliseconds(300);

  Task<Result<>> SendLog() {
    const std::shared_ptr<JobLog> log = job_->log;
    for (bool caught_up = !log; !caught_up;) {
      CO_ASSIGN_OR_RETURN(const LogBatch batch, reader_.Read(log->file(), log->end()));
      CO_RETURN_IF_ERROR(co_await exchange_.Write(batch.bytes));
      caught_up = batch.caught_up;
    }
    co_return Result<>();
  }

  // They are its first commands.
  Task<Result<>> SendSteps() {
    while (steps_.size() < session_->spec.job.steps.size()) {
      const auto number = static_cast<uint16_t>(steps_.size() + 1);
      const std::shared_ptr<Command> step = NextCommand();
      if (!step) break;
      last_command_ = step->id();
      OutputReader output(step, OutputReader::From::kEarliestKept);
      while (!output.done()) {
        const std::optional<OutputChunk> chunk = co_await output.Next(Clock::now() + kLookEvery);
        if (gone_) co_return ClientGone();
        if (!chunk) continue;
        const FrameKind kind = chunk->stream == 1 ? FrameKind::kStdout : FrameKind::kStderr;
        CO_RETURN_IF_ERROR(co_await exchange_.Write(EncodeFrame(kind, 1, number, chunk->bytes)));
      }
      steps_.push_back(DescribeCommand(*step));
    }
    co_return Result<>();
  }

  std::shared_ptr<Command> NextCommand() const {
    // A copy has its source's steps behind it.
    if (!session_->origin.text.empty()) return nullptr;
    for (const std::shared_ptr<Command>& command : live_->commands()) {
      if (command->id() > last_command_) return command;
    }
    return nullptr;
  }

  http::Exchange& exchange_;
  Ref session_;
  // The session lets go of these if it fails.
  std::shared_ptr<Job> job_ = session_->job;
  std::shared_ptr<LiveSession> live_ = session_->live;
  LogReader reader_;
  json::array steps_;
  uint32_t last_command_ = 0;
  bool gone_ = false;
  HangupScope hangup_;
};

Task<Result<>> ReplyOnceStarted(const Call& call, Ref session) {
  bool gone = false;
  const HangupScope hangup(call, [&] {
    gone = true;
    session->changed->Notify();
  });
  const Result<> started = co_await Sessions::AwaitStarted(session, gone);
  if (gone) co_return ClientGone();
  CO_RETURN_IF_ERROR(started);
  co_return co_await call.Reply(ToJson(*session));
}

Task<Result<>> StreamStart(const Call& call, Ref session) {
  StartStream stream(call, std::move(session));
  co_return co_await stream.Send();
}

// Makes a session from the request's body, as a copy of `source` if there is one.
Task<Result<>> Make(const Call& call, Ref source) {
  CO_ASSIGN_OR_RETURN(const bool wait, call.Flag("wait"));
  CO_ASSIGN_OR_RETURN(const bool attach, call.Flag("attach"));
  const bool waits = wait || !call.Parameter("wait");
  if (attach && !waits) co_return Fail(Code::kInvalid, "attach=true cannot go with wait=false");
  CO_ASSIGN_OR_RETURN(json::object body, co_await ReadFields(call));
  Sessions& sessions = call.service.sessions();
  SessionRequest request{call.tenant, std::move(body), call.actor};
  Task<Result<Ref>> making = source ? sessions.Fork(std::move(source), std::move(request))
                                    : sessions.Create(std::move(request));
  CO_ASSIGN_OR_RETURN(const Ref session, co_await std::move(making));
  if (!waits) co_return co_await call.Reply(ToJson(*session));
  Result<> told = co_await (attach ? StreamStart : ReplyOnceStarted)(call, session);
  if (told || session->state == SessionState::kEnded) co_return told;
  // Nobody has learnt that it started, so nobody else would delete it.
  const Result<> deleted = co_await sessions.Delete(session, call.actor);
  if (session->state != SessionState::kEnded) LogIfError(deleted);
  co_return told;
}

Task<Result<>> Create(const Call& call) { return Make(call, nullptr); }

Task<Result<>> Fork(const Call& call) {
  CO_ASSIGN_OR_RETURN(Ref source, FindSession(call));
  co_return co_await Make(call, std::move(source));
}

Task<Result<>> Get(const Call& call) {
  CO_ASSIGN_OR_RETURN(const bool wait, call.Flag("wait"));
  CO_ASSIGN_OR_RETURN(const Ref session, FindSession(call));
  if (wait && session->state == SessionState::kStarting) {
    co_return co_await ReplyOnceStarted(call, session);
  }
  co_return co_await call.Reply(ToJson(*session));
}

constexpr Route kRoutes[] = {
    {"POST", "/v1/sessions", Access::kTenant, "wait attach", Create},
    {"GET", "/v1/sessions/*", Access::kTenant, "wait", Get},
    {"POST", "/v1/sessions/*/fork", Access::kTenant, "wait attach", Fork},
};

}  // namespace

std::span<const Route> SessionStartRoutes() { return kRoutes; }

}  // namespace bulkhead::api
