#include "check/boundaries.h"

#include "cli/fields.h"

namespace bulkhead::check {

std::vector<std::string> Boundaries(const json::value& record) {
  const json::value& profile = cli::Field(record, "security_profile");
  const json::value& settings = cli::Field(record, "runtime_settings");
  if (!profile.is_object()) return {};
  std::vector<std::string> boundaries;
  const auto add = [&](std::string_view before, const std::string& value) {
    if (!value.empty()) boundaries.push_back(std::string(before) + value);
  };

  const std::string faces = cli::Text(profile, "workload_faces");
  add("system calls go to ", faces.empty() ? "the host kernel itself" : faces);
  add("gVisor's platform: ", cli::Text(settings, "platform"));
  if (cli::Flag(settings, "directfs")) add("Directfs: ", "the Sentry opens the job's files itself");
  const std::string accelerator = cli::Text(settings, "accelerator");
  if (accelerator == "kvm") {
    add("hardware virtualisation: ", accelerator);
  } else {
    add("emulation, which is no boundary: ", accelerator);
  }

  add("seccomp: ", cli::Text(profile, "seccomp"));
  std::string namespaces;
  for (const json::value& name : cli::List(profile, "namespaces")) {
    namespaces += (namespaces.empty() ? "" : ", ") + cli::Text(name);
  }
  add("namespaces: ", namespaces);
  add("host ids: ", cli::Text(profile, "host_ids"));
  if (cli::Flag(profile, "no_new_privs")) boundaries.emplace_back("no new privileges");
  add("limits: cgroup v", cli::Text(settings, "cgroup_version"));
  add("AppArmor profile: ", cli::Text(profile, "apparmor_profile"));
  add("SELinux label: ", cli::Text(profile, "selinux_label"));
  return boundaries;
}

}  // namespace bulkhead::check
