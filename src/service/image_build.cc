#include "service/image_build.h"

#include "image/image_name.h"
#include "oci/members.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;

constexpr auto kAskInterval = 100ms;

// Each command has a shell of its own, and the first failure ends them.
std::string ScriptOf(const std::vector<std::string>& commands) {
  if (commands.size() == 1) return commands.front();
  std::string script;
  for (const std::string& command : commands) {
    script += script.empty() ? "/bin/sh -c '" : " && /bin/sh -c '";
    for (const char c : command) script += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    script += '\'';
  }
  return script;
}

Result<json::object> JobFor(const BuildOrder& order, const oci::ImageConfig& base) {
  json::object job;
  job["image"] = order.from;
  job["user"] = "0";
  job["workdir"] = base.workdir.empty() ? "/" : base.workdir;
  job["command"] = json::array{"/bin/sh", "-c", ":"};
  job["env"] = order.env;
  job["runtime"] = order.runtime;
  job["limits"] = order.limits;
  job["labels"].emplace_object()["image-build"] = order.name;
  ASSIGN_OR_RETURN(const Limits limits,
                   order.limits.is_object() ? ParseLimits(order.limits.get_object()) : Limits());
  json::object& prepare = job["prepare"].emplace_object();
  prepare["command"] = ScriptOf(order.commands);
  prepare["timeout"] = fmt::format("{}ms", limits.timeout.count());
  // A build is asked for because the world outside may have changed.
  prepare["no_cache"] = true;
  prepare["allow"] = json::array(order.allow.begin(), order.allow.end());
  return job;
}

Failure Explain(const json::value& result) {
  const std::string outcome = oci::TextMember(result, "outcome");
  std::string cause = oci::TextMember(oci::Member(result, "error"), "message");
  if (cause.empty() && outcome == "prepare_failed") {
    cause = "a command exited with " + JsonText(oci::Member(result, "exit_code"));
  }
  if (cause.empty()) cause = "its job is " + (outcome.empty() ? "quarantined" : outcome);
  return Fail(Code::kInvalid, "the build failed: {} (job {})", cause,
              oci::TextMember(result, "id"));
}

}  // namespace

Result<BuildOrder> ParseBuildOrder(const json::value& body) {
  if (!body.is_object()) return Fail(Code::kInvalid, "a build must be a JSON object");
  RETURN_IF_ERROR(RefuseUnknownFields(
      body.get_object(), "", {"name", "from", "run", "allow", "env", "runtime", "limits"}));
  BuildOrder order{.name = oci::TextMember(body, "name"),
                   .from = oci::TextMember(body, "from"),
                   .env = oci::Member(body, "env"),
                   .runtime = oci::Member(body, "runtime"),
                   .limits = oci::Member(body, "limits")};
  RETURN_IF_ERROR(ValidateImageName(order.name));
  if (order.from.empty()) return Fail(Code::kInvalid, "from must name the image to start from");
  if (order.from == kHostImageName) {
    return Fail(Code::kInvalid, "cannot build from 'host', whose /usr is the machine's own");
  }
  ASSIGN_OR_RETURN(order.commands, oci::ListMember(body, "run"));
  if (order.commands.empty()) return Fail(Code::kInvalid, "run must list at least one command");
  ASSIGN_OR_RETURN(order.allow, oci::ListMember(body, "allow"));
  return order;
}

ImageBuild::~ImageBuild() {
  if (!job_) return;
  job_->on_prepared = nullptr;
  jobs_.Cancel(*job_, actor_);
}

Task<Result<JobId>> ImageBuild::Start(TenantId tenant, BuildOrder order) {
  order_ = std::move(order);
  CO_ASSIGN_OR_RETURN(base_, co_await images_.Resolve(order_.from, "0", /*allow_root=*/true));
  CO_ASSIGN_OR_RETURN(const json::object body, JobFor(order_, base_->config));
  CO_ASSIGN_OR_RETURN(job_, co_await jobs_.Submit({.tenant = std::move(tenant),
                                                   .body = JsonText(body),
                                                   .attached = true,
                                                   .actor = actor_}));
  // In time, since no command starts before the job is stored.
  job_->on_prepared = [this](std::shared_ptr<OwnedFolder> layer,
                             std::shared_ptr<const Rootfs> base) {
    layer_ = std::move(layer);
    base_ = std::move(base);
  };
  co_return job_->result.id;
}

Task<Result<ImageRecord>> ImageBuild::Finish(Abandoned abandoned) {
  while (!job_->settled()) {
    if (job_->abandoned) co_return Fail(Code::kUnavailable, "the daemon is shutting down");
    if (abandoned()) co_return Fail(Code::kCancelled, "it was cancelled");
    co_await job_->changed.Wait(Clock::now() + kAskInterval);
  }
  // The job's own command does nothing, and fails if the build has removed the shell.
  const json::value result = ParseJson(jobs_.Text(*job_)).value_or(nullptr);
  const std::string outcome = oci::TextMember(result, "outcome");
  if (!layer_ || (outcome != "succeeded" && outcome != "failed")) co_return Explain(result);

  oci::ImageConfig config = base_->config;
  if (const json::object* variables = order_.env.if_object()) {
    for (const auto& variable : *variables) {
      config.env[variable.key()] = variable.value().as_string();
    }
  }
  co_return co_await images_.Commit(order_.name, *base_, *layer_, std::move(config),
                                    std::move(abandoned));
}

}  // namespace bulkhead
