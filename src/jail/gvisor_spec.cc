#include "jail/gvisor_spec.h"

#include <fmt/core.h>

namespace bulkhead::jail {

std::string GvisorSpec() {
  // wire::kPooledCapabilities, two with which to enter the job's root, and one to add an address.
  // They are the Sentry's own notion, and the agent drops what the job does not need before any
  // workload starts.
  constexpr std::string_view kCapabilities =
      R"(["CAP_SETUID", "CAP_SETGID", "CAP_KILL", "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER",
          "CAP_FSETID", "CAP_SETPCAP", "CAP_SYS_CHROOT", "CAP_SYS_ADMIN", "CAP_NET_ADMIN"])";
  // With rslave, what the keeper mounts below /job at the claim arrives inside. The memory limit
  // bounds /dev/shm.
  return fmt::format(R"({{
  "ociVersion": "1.0.2",
  "hostname": "sandbox",
  "root": {{"path": "/root", "readonly": true}},
  "process": {{
    "args": ["/bulkhead-guest", "gvisor"],
    "cwd": "/",
    "user": {{"uid": 0, "gid": 0}},
    "noNewPrivileges": true,
    "capabilities": {{"bounding": {0}, "permitted": {0}, "effective": {0}}},
    "rlimits": [{{"type": "RLIMIT_NOFILE", "soft": 65536, "hard": 65536}},
                {{"type": "RLIMIT_CORE", "soft": 0, "hard": 0}}]
  }},
  "mounts": [
    {{"destination": "/job", "type": "bind", "source": "/job",
      "options": ["rbind", "rw", "rslave"]}},
    {{"destination": "/proc", "type": "proc", "source": "proc"}},
    {{"destination": "/dev/shm", "type": "tmpfs", "source": "shm",
      "options": ["mode=1777", "size=1024g"]}}
  ],
  "linux": {{"namespaces": [{{"type": "pid"}}, {{"type": "mount"}}, {{"type": "ipc"}},
                            {{"type": "uts"}}, {{"type": "network"}}]}}
}})",
                     kCapabilities);
}

}  // namespace bulkhead::jail
