// The daemon's health, load and end.
#include <unistd.h>

#include "api/call.h"
#include "base/self.h"

namespace bulkhead::api {
namespace {

double Cpus(uint64_t millicpus) { return static_cast<double>(millicpus) / 1000; }

json::object Describe(const JobCounts& counts) {
  return {
      {"running", counts.running}, {"queued", counts.queued}, {"quarantined", counts.quarantined}};
}

Task<Result<>> Usage(const Call& call) {
  const JobRunner& runner = call.service.runner();
  json::object usage = Describe(runner.Count());
  usage["reserved_cpus"] = Cpus(runner.admission().reserved().millicpus);
  usage["reserved_memory_bytes"] = runner.admission().reserved().memory;
  return call.Reply(usage);
}

Task<Result<>> Status(const Call& call) {
  const JobRunner& runner = call.service.runner();
  const Capacity& capacity = runner.admission().capacity();
  json::object status;
  status["version"] = Version();
  status["pid"] = getpid();
  status["state_folder"] = call.daemon.state_folder;
  status["jobs"] = Describe(runner.Count());
  status["capacity"] = {{"cpus", Cpus(capacity.millicpus)}, {"memory_bytes", capacity.memory}};
  json::object& pools = status["pools"].emplace_object();
  for (const RuntimeClass name : kRuntimeClasses) {
    const Pool& pool = call.service.runtimes().pool(name);
    pools[Name(name)] = {{"ready", pool.CountReady()}, {"size", pool.size()}};
  }
  return call.Reply(status);
}

Task<Result<>> ShutDown(const Call& call) {
  call.daemon.shut_down();
  json::object answer;
  answer["pid"] = getpid();
  const auto instances = call.service.jail().ListInstances().value_or(std::vector<std::string>());
  json::array& folders = answer["sandbox_folders"].emplace_array();
  for (const std::string& name : instances) {
    folders.emplace_back(
        fmt::format("{}/{}/{}", call.daemon.state_folder, wire::kInstancesFolder, name));
  }
  return call.Reply(answer);
}

Task<Result<>> Health(const Call& call) { return call.ReplyText(R"({"ok":true})"); }

Task<Result<>> Readiness(const Call& call) {
  CO_RETURN_IF_ERROR(call.service.runner().CheckOpen());
  co_return co_await Health(call);
}

constexpr Route kRoutes[] = {
    {"GET", "/v1/usage", Access::kTenant, "", Usage},
    {"GET", "/v1/status", Access::kOperator, "", Status},
    {"POST", "/v1/shutdown", Access::kOperator, "", ShutDown},
    {"GET", "/healthz", Access::kAnyone, "", Health},
    {"GET", "/readyz", Access::kAnyone, "", Readiness},
};

}  // namespace

std::span<const Route> DaemonRoutes() { return kRoutes; }

}  // namespace bulkhead::api
