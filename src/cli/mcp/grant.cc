#include "cli/mcp/grant.h"

#include "base/escape.h"
#include "cli/fields.h"
#include "cli/run_options.h"

namespace bulkhead::cli::mcp {
namespace {

constexpr Option kPrepare{"prepare", "SHELL"};

Result<> ApplyValue(Grant& grant, std::string_view flag, const std::string& value) {
  using Access = HostFolders::Access;
  if (flag == "read" || flag == "write") {
    return grant.folders.Add(value, flag == "write" ? Access::kWrite : Access::kRead);
  }
  if (flag == "lifetime") {
    RETURN_IF_ERROR(ParseTimeout(value));
    grant.session["lifetime"] = value;
  } else if (flag == "max-sessions") {
    ASSIGN_OR_RETURN(grant.max_sessions, ParseCountBetween(value, 0, 1000));
  } else if (flag == "max-result") {
    ASSIGN_OR_RETURN(grant.max_result, ParseSizeFrom(value, kKiB));
    if (grant.max_result > kMiB) return Fail(Code::kInvalid, "{} is over 1 MiB", Quoted(value));
  }
  return {};
}

}  // namespace

std::string Grant::Describe() const {
  const auto listed = [](const json::object& fields, std::string_view name) {
    const json::value* list = fields.if_contains(name);
    return list != nullptr ? Text(*list) : "none";
  };
  return fmt::format(
      "{} Hosts that commands can reach: {}. Hosts that `prepare` can reach: {}. Services, as "
      "http://NAME.service.internal/: {}. Root and sudo are {}.",
      folders.Describe(), listed(sandbox, "allow"), listed(prepare, "allow"),
      listed(sandbox, "services"), allow_root ? "allowed" : "not allowed");
}

Result<Grant> ParseGrant(const Arguments& arguments) {
  Grant grant{.images = arguments.All("image"), .allow_root = arguments.Has("allow-root")};
  for (const auto& [option, value] : arguments.options) {
    if (const Result<> applied = ApplyValue(grant, option->name, std::string(value)); !applied) {
      return Within(fmt::format("--{}", option->name), applied.error());
    }
  }
  // The step itself is the model's to give, but its flags are checked now.
  Arguments with_step = arguments;
  with_step.options.emplace_back(&kPrepare, "true");
  ASSIGN_OR_RETURN(const RunPlan plan, PlanSandbox(std::move(with_step)));
  grant.limits = plan.spec.limits;
  grant.sandbox = RequestFields(plan);
  grant.prepare = grant.sandbox["prepare"].as_object();
  grant.sandbox.erase("prepare");
  grant.sandbox.erase("command");
  // Only the daemon can keep sudo, or an image's own user, from being root.
  if (!grant.allow_root) grant.sandbox["allow_root"] = false;
  return grant;
}

}  // namespace bulkhead::cli::mcp
