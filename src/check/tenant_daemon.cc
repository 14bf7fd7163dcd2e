#include "check/tenant_daemon.h"

#include <csignal>

#include "check/interrupts.h"
#include "cli/daemon_start.h"
#include "cli/fields.h"
#include "model/state_folder.h"

namespace bulkhead::check {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeout = 2min;
constexpr auto kPollInterval = 5ms;

// Memory is overcommitted, so that CPUs alone decide and any host gives the same number of slots.
std::string Config(const std::vector<std::string>& tenants, size_t slots,
                   size_t interactive_slots) {
  std::string config = fmt::format(R"(server.drain_timeout = "0s"
[capacity]
cpus = {}
memory = "1t"
interactive_cpus = {}
)",
                                   slots, interactive_slots);
  for (const std::string& tenant : tenants) {
    config += fmt::format(R"([tenants.{}]
runtimes = ["container"]
images = ["host"]
max_queued = 200000
)",
                          tenant);
  }
  return config;
}

}  // namespace

Result<TenantDaemon> TenantDaemon::Start(const Workspace& workspace,
                                         const std::vector<std::string>& tenants, size_t slots,
                                         size_t interactive_slots) {
  TenantDaemon daemon;
  daemon.state_folder_ = workspace.PathOf("state");
  ASSIGN_OR_RETURN(const Dir state, workspace.dir().MakeDirs("state"));
  RETURN_IF_ERROR(state.WriteFile("config.toml", Config(tenants, slots, interactive_slots)));
  RETURN_IF_ERROR(daemon.Launch());
  RETURN_IF_ERROR(daemon.AwaitReady());
  ASSIGN_OR_RETURN(ApiClient client, daemon.Operator());
  for (const std::string& tenant : tenants) {
    ASSIGN_OR_RETURN(
        const json::value issued,
        client.Call("POST", "/v1/tokens", fmt::format(R"({{"tenant":"{}"}})", tenant)));
    daemon.tokens_[tenant] = cli::Text(issued, "token");
  }
  RETURN_IF_ERROR(daemon.AwaitFullPool());
  return daemon;
}

Result<> TenantDaemon::Launch() {
  ASSIGN_OR_RETURN(auto command, cli::DaemonCommand(state_folder_, state_folder_ + "/config.toml"));
  // So that it does not stay for good if we are killed.
  command.insert(command.end(), {"--exit-when-idle", "--listen", "127.0.0.1:0"});
  ASSIGN_OR_RETURN(Child process, Child::Start({command, {}, 128 + SIGKILL}));
  process_.emplace(std::move(process));
  return {};
}

Result<> TenantDaemon::AwaitReady() {
  constexpr std::string_view kListening = "listening on 127.0.0.1:";
  const Clock::time_point deadline = Clock::now() + kTimeout;
  while (!process_->HasEnded() && Clock::now() < deadline) {
    const std::string log = process_->FirstWords();
    if (const size_t found = log.find(kListening);
        found != std::string::npos && log.contains(" is ready")) {
      const size_t start = found + kListening.size();
      port_ = log.substr(start, log.find(' ', start) - start);
      return {};
    }
    RETURN_IF_ERROR(SleepUntil(Clock::now() + kPollInterval));
  }
  return Fail(Code::kUnavailable, "the daemon did not start: {}", process_->LastWords());
}

Result<> TenantDaemon::Kill() {
  RETURN_IF_ERROR(Checked(kill(pid(), SIGKILL), "cannot kill the daemon"));
  const Result<Clock::time_point> ended = process_->Finish(Fd());
  process_.reset();
  if (!ended) return Failure(ended.error());
  return {};
}

Result<ApiClient> TenantDaemon::Operator() const {
  return ApiClient::Connect({.socket_path = fmt::format("{}/{}", state_folder_, kSocketName)});
}

Result<ApiClient> TenantDaemon::ClientOf(const std::string& tenant) const {
  return ApiClient::Connect({.host = "127.0.0.1", .port = port_}, tokens_.at(tenant));
}

Result<> TenantDaemon::AwaitFullPool() const {
  ASSIGN_OR_RETURN(ApiClient client, Operator());
  const Clock::time_point deadline = Clock::now() + kTimeout;
  while (Clock::now() < deadline) {
    ASSIGN_OR_RETURN(const json::value status, client.Call("GET", "/v1/status"));
    const json::value& pool = cli::Field(cli::Field(status, "pools"), "container");
    if (cli::Count(pool, "ready") >= cli::Count(pool, "size")) return {};
    RETURN_IF_ERROR(SleepUntil(Clock::now() + kPollInterval));
  }
  return Fail(Code::kTimedOut, "the daemon did not fill its pool: {}", process_->LastWords());
}

}  // namespace bulkhead::check
