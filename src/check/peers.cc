#include "check/peers.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/fields.h"
#include "jail/container_policy.h"
#include "model/limits.h"

namespace bulkhead::check {
namespace {

constexpr const char* kLinksIntoUsr[] = {"bin", "lib", "lib64"};

// Bulkhead allows these with conditions on their arguments. The peer is spared compiling those.
constexpr std::string_view kConditionalSyscalls =
    "clone clone3 unshare socket socketpair personality";

constexpr uint64_t kCpuPeriodMicroseconds = 100'000;

// Nothing is asked that a Bulkhead job does not get too. A job's user namespace, overlay and disk
// are left out, in the peer's favour.
constexpr std::string_view kOciConfig = R"({
  "ociVersion": "1.0.2",
  "root": {"path": "root", "readonly": true},
  "process": {
    "args": ["/bin/true"],
    "cwd": "/",
    "env": ["PATH=/usr/bin"],
    "user": {"uid": 65534, "gid": 65534},
    "capabilities": {},
    "noNewPrivileges": true
  },
  "mounts": [
    {"destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"]},
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "mode=755"]}
  ],
  "linux": {
    "namespaces": [{"type": "mount"}, {"type": "pid"}, {"type": "network"}, {"type": "ipc"},
                   {"type": "uts"}, {"type": "cgroup"}],
    "resources": {"memory": {}, "cpu": {}, "pids": {}},
    "seccomp": {
      "defaultAction": "SCMP_ACT_ERRNO",
      "defaultErrnoRet": 38,
      "syscalls": [{"action": "SCMP_ACT_ALLOW"}]
    }
  }
})";

Result<std::string> OciConfig(const std::string& cgroup) {
  ASSIGN_OR_RETURN(json::value config, ParseJson(kOciConfig));
  json::object& platform = config.at("linux").as_object();
  // Relative, so the peer makes it below our own cgroup. On pure v2, where a group with processes
  // cannot have limited children, it goes beside ours.
  platform["cgroupsPath"] = cgroup;

  const Limits limits;
  json::value& resources = platform["resources"];
  resources.at("memory").as_object()["limit"] = limits.memory;
  resources.at("pids").as_object()["limit"] = limits.pids;
  resources.at("cpu").as_object()["period"] = kCpuPeriodMicroseconds;
  resources.at("cpu").as_object()["quota"] = kCpuPeriodMicroseconds * limits.millicpus / 1000;

  json::array& names =
      platform["seccomp"].at("syscalls").at(0).as_object()["names"].emplace_array();
  for (const std::string_view list : {jail::kAllowedSyscalls, kConditionalSyscalls}) {
    for (const std::string_view name : Split(list, ' ')) names.emplace_back(name);
  }
  return JsonText(config);
}

Result<> WriteBundle(const Dir& bundle, const std::string& cgroup) {
  ASSIGN_OR_RETURN(const Dir root, bundle.MakeDirs("root"));
  RETURN_IF_ERROR(Checked(fchmod(root.get(), 0755), "cannot open the peer's root to its user"));
  for (const char* name : kLinksIntoUsr) {
    RETURN_IF_ERROR(Checked(symlinkat(fmt::format("usr/{}", name).c_str(), root.get(), name),
                            "cannot make the peer's root"));
  }
  ASSIGN_OR_RETURN(const std::string config, OciConfig(cgroup));
  return bundle.WriteFile("config.json", config);
}

// `runtime` is an OCI runtime and its global options.
Result<PeerCalls> SetUpBundle(const Workspace& workspace, const std::string& name,
                              std::vector<std::string> runtime) {
  const std::string id = fmt::format("{}-{}", workspace.name(), name);
  ASSIGN_OR_RETURN(const Dir bundle, workspace.dir().MakeDirs(name));
  RETURN_IF_ERROR(WriteBundle(bundle, id));
  runtime.insert(runtime.end(), {"--root", workspace.PathOf(name + "/state")});
  Call run{runtime};
  run.command.insert(run.command.end(), {"run", "--bundle", workspace.PathOf(name), id});
  runtime.insert(runtime.end(), {"delete", "--force", id});
  return PeerCalls{.run = std::move(run), .clean_up = Call{std::move(runtime)}};
}

}  // namespace

Result<PeerCalls> SetUpBubblewrap(const Workspace& /*workspace*/) {
  ASSIGN_OR_RETURN(const std::string program, FindProgram("bwrap"));
  std::vector<std::string> command{program, "--unshare-all", "--ro-bind", "/usr", "/usr"};
  for (const char* name : kLinksIntoUsr) {
    command.insert(command.end(),
                   {"--symlink", fmt::format("usr/{}", name), fmt::format("/{}", name)});
  }
  command.insert(command.end(), {"--proc", "/proc", "--dev", "/dev", "/bin/true"});
  return PeerCalls{.run = {command}};
}

Result<PeerCalls> SetUpRunc(const Workspace& workspace, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string program, FindProgram("runc"));
  return SetUpBundle(workspace, name, {program});
}

// runsc ignores the bundle's list of system calls, which a gvisor job does not get either.
Result<PeerCalls> SetUpRunsc(const Workspace& workspace, const std::string& program,
                             const json::value& settings) {
  return SetUpBundle(workspace, "runsc",
                     {program, "--platform=" + cli::Text(settings, "platform"),
                      "--directfs=" + cli::Text(settings, "directfs"), "--network=none",
                      "--overlay2=none", "--file-access-mounts=exclusive"});
}

}  // namespace bulkhead::check
