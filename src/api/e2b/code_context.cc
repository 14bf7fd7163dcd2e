#include "api/e2b/code_context.h"

#include <csignal>

#include "api/e2b/cell_output.h"

namespace bulkhead::api::e2b {
namespace {

using namespace std::literals;

constexpr std::pair<std::string_view, std::string_view> kSources[] = {
#include "kernel.inc"
};

// The kernel comes on standard input, which keeps it out of lists of processes.
constexpr const char* kLoader = R"(import sys
sys.path[:] = filter(None, sys.path)
import json, os
requests = open(os.dup(0), 'rb')
sources = json.loads(requests.readline())
def load(name):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(sources[name + '.py'], '<' + name + '>', 'exec'), vars(module))
    return module
load('formats')
load('kernel').main(requests)
)";
constexpr const char* kTag = "interpreter";

constexpr auto kKeepAliveInterval = 20s;
constexpr auto kInterruptRetry = 1s;
constexpr std::string_view kKeepAlive = "{\"type\":\"keepalive\"}\n";
constexpr std::string_view kEnd = "{\"type\":\"end_of_execution\"}\n";

std::string SourcesLine() {
  json::object sources;
  for (const auto& [name, text] : kSources) sources[name] = text;
  return AsciiLine(sources);
}

// Apart from the request, since a kernel may never read. If it has died, its reader finds out.
Task<> Feed(std::shared_ptr<Command> kernel, std::string input) {
  std::ignore = co_await kernel->SendInput(input);
}

std::string HowItEnded(const CommandEnd& end) {
  if (end.outcome == Outcome::kOutOfMemory) return "ran out of memory";
  if (end.ended.signal) return fmt::format("was killed by signal {}", *end.ended.signal);
  if (end.ended.exit_code) return fmt::format("exited with status {}", *end.ended.exit_code);
  return "was lost";
}

void BeginLines(http::Exchange& exchange) {
  if (!exchange.begun()) exchange.Begin(200, {{"Content-Type", "application/x-ndjson"}});
}

}  // namespace

// One cell's turn at the kernel. It lasts until the cell has ended, even if its client has gone.
class CodeContext::Run {
 public:
  explicit Run(std::shared_ptr<CodeContext> context) : context_(std::move(context)) {
    context_->busy_ = true;
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    context_->busy_ = false;
    context_->freed_.Notify();
  }

  // Gives the response's first lines.
  Task<Result<std::string>> Start(const SandboxCall& call, Cell cell) {
    std::string lines;
    std::string input;
    kernel_ = context_->kernel_.lock();
    const bool is_fresh = !kernel_ || kernel_->end();
    if (is_fresh) {
      CO_ASSIGN_OR_RETURN(kernel_, co_await context_->StartKernel(*call.live));
      if (std::exchange(context_->has_state_, context_->kernel_.lock() == kernel_)) {
        lines = TextLine(
            2, "bulkhead: the kernel had died; this is a new one, without its variables\n");
      }
      input = SourcesLine();
    }
    const auto from = is_fresh ? OutputReader::From::kEarliestKept : OutputReader::From::kNow;
    reader_.emplace(kernel_, from);
    // Random, so that no output is taken for a frame by chance.
    const std::string marker = "\x1e" + Hex(RandomBytes(8));
    output_.emplace(marker, call.session->spec.job.limits.max_log);
    input += AsciiLine({{"marker", marker}, {"code", cell.code}, {"env", ToJson(cell.env)}});
    Spawn(co_await asio::this_coro::executor, Feed(kernel_, std::move(input)));
    co_return lines;
  }

  // Fails if the client or the sandbox has gone.
  Task<Result<>> Stream(http::Exchange& exchange, std::string lines) {
    exchange.OnDisconnect([this] {
      client_gone_ = nudged_ = true;
      kernel_->changed().Notify();
    });
    Clock::time_point due;
    while (!over()) {
      if (client_gone_) co_return Fail(Code::kUnavailable, "the client has gone");
      // The first pass sends the head. Output past the limit gives no lines.
      if (!lines.empty() || Clock::now() >= due) {
        CO_RETURN_IF_ERROR(co_await exchange.Write(lines.empty() ? kKeepAlive : lines));
        due = Clock::now() + kKeepAliveInterval;
      }
      lines = co_await Read(due);
    }
    if (!output_->done()) {
      // Clients take a response that is cut short for the sandbox's end.
      if (kernel_->end()->outcome == Outcome::kLost) {
        co_return Fail(Code::kUnavailable, "the sandbox has gone");
      }
      lines += output_->Finish();
      lines += ReportDeath();
    }
    lines += kEnd;
    co_return co_await exchange.End(lines);
  }

  bool over() const { return output_->done() || reader_->done(); }

  static Task<> Abandon(std::shared_ptr<Run> run) {
    bool signalled = false;
    while (!run->over()) {
      // A sandbox that is behind with its messages refuses more.
      const bool wanted = run->output_->begun() && !signalled;
      if (wanted) signalled = run->kernel_->SendSignal(SIGINT).has_value();
      std::ignore =
          co_await run->Read(wanted && !signalled ? Clock::now() + kInterruptRetry : kNoDeadline);
    }
  }

 private:
  // May give nothing early. The wait is not the reader's own, which only ends for good.
  Task<std::string> Read(Clock::time_point deadline) {
    const std::optional<OutputChunk> chunk = co_await reader_->Next(Clock::now());
    if (!chunk && !reader_->done() && !std::exchange(nudged_, false)) {
      co_await kernel_->changed().Wait(deadline);
    }
    co_return chunk ? output_->Feed(chunk->stream, chunk->bytes) : "";
  }

  std::string ReportDeath() {
    if (context_->kernel_.lock() != kernel_) {
      return ErrorLine("ContextRestarted", "the context was restarted or removed meanwhile");
    }
    context_->has_state_ = false;
    return ErrorLine("KernelDied",
                     fmt::format("the kernel {}; the next execution gets a new one, without its "
                                 "variables",
                                 HowItEnded(*kernel_->end())));
  }

  std::shared_ptr<CodeContext> context_;
  std::shared_ptr<Command> kernel_;
  std::optional<OutputReader> reader_;
  std::optional<CellOutput> output_;
  bool client_gone_ = false;
  bool nudged_ = false;  // The next Read must not wait.
};

Task<Result<std::shared_ptr<Command>>> CodeContext::StartKernel(LiveSession& live) {
  CommandSpec spec{.command = {"python3", "-c", kLoader},
                   .workdir = cwd_,
                   .timeout = 0ms,
                   .open_stdin = true,
                   .endless = true,
                   .tag = kTag};
  CO_ASSIGN_OR_RETURN(std::shared_ptr<Command> kernel, co_await live.Start(std::move(spec)));
  kernel_ = kernel;
  if (closed_) Restart();
  if (const Result<> started = co_await kernel->AwaitStart(); !started) {
    co_return Within("cannot start the interpreter, which needs python3 in the image",
                     started.error());
  }
  co_return kernel;
}

Task<Result<>> CodeContext::Execute(const SandboxCall& call, Cell cell) {
  http::Exchange& exchange = call.exchange;
  const std::shared_ptr<CodeContext> self = shared_from_this();
  const auto gone = std::make_shared<bool>(false);
  exchange.OnDisconnect([self, gone] {
    *gone = true;
    self->freed_.Notify();
  });
  while (busy_ && !*gone) {
    BeginLines(exchange);
    CO_RETURN_IF_ERROR(co_await exchange.Write(kKeepAlive));
    co_await freed_.Until([&] { return !busy_ || *gone; }, Clock::now() + kKeepAliveInterval);
  }
  if (*gone) co_return Fail(Code::kUnavailable, "the client has gone");

  const auto run = std::make_shared<Run>(self);
  Result<std::string> first = Fail(Code::kNotFound, "the context was removed");
  if (!closed_) first = co_await run->Start(call, std::move(cell));
  if (!first) {
    if (!exchange.begun()) co_return Failure(std::move(first.error()));
    co_return co_await exchange.End(ErrorLine("KernelNotStarted", first.error().message));
  }
  BeginLines(exchange);
  Result<> streamed = co_await run->Stream(exchange, std::move(*first));
  exchange.OnDisconnect([] {});
  if (!run->over()) {
    Spawn(co_await asio::this_coro::executor, Run::Abandon(run));
  }
  co_return streamed;
}

void CodeContext::Restart() {
  has_state_ = false;
  if (const std::shared_ptr<Command> kernel = std::exchange(kernel_, {}).lock()) {
    std::ignore = kernel->SendSignal(SIGKILL);  // It may have ended.
  }
}

void CodeContext::Close() {
  closed_ = true;
  Restart();
}

}  // namespace bulkhead::api::e2b
