#include "guest/boot.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/furnishings.h"
#include "jail/mounts.h"

namespace bulkhead::guest {
namespace {

constexpr useconds_t kPollMicroseconds = 1000;

Result<Dir> Mount(const Dir& root, const char* path, const char* type) {
  RETURN_IF_ERROR(jail::MakeFolder(root, path, 0700));
  ASSIGN_OR_RETURN(Dir mount, jail::NewMount(type, {}, 0));
  RETURN_IF_ERROR(jail::AttachMount(mount, root, path));
  return mount;
}

// Their names put them in order.
Result<> LoadModules(const Dir& root) {
  ASSIGN_OR_RETURN(const Dir modules, root.OpenDir("modules"));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, modules.List());
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const Fd module, modules.OpenBeneath(name, O_RDONLY));
    if (syscall(SYS_finit_module, module.get(), "", 0) != 0)
      return FailErrno("cannot load {}", name);
  }
  return root.RemoveTree("modules");
}

// The port appears, and then connects, as the VMM's messages arrive. The daemon bounds the wait.
Result<Fd> OpenStream(const Dir& devices) {
  Fd port;
  for (; !port; usleep(kPollMicroseconds)) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, devices.List());
    for (const std::string& name : names) {
      if (!name.starts_with("vport")) continue;
      ASSIGN_OR_RETURN(port, devices.OpenBeneath(name, O_RDWR));
    }
  }
  for (pollfd state{.fd = port.get()}; poll(&state, 1, 0) != 0;) usleep(kPollMicroseconds);
  return port;
}

Result<std::map<std::string, std::string>> FindDrives() {
  std::map<std::string, std::string> drives;
  ASSIGN_OR_RETURN(const Dir block, Dir::Open("/sys/block"));
  ASSIGN_OR_RETURN(const std::vector<std::string> names, block.List());
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const std::string serial, ReadPath("/sys/block/" + name + "/serial", 64));
    drives[serial] = "/devices/" + name;
  }
  return drives;
}

Result<Dir> MakeWorkloadCgroup(const Dir& root) {
  ASSIGN_OR_RETURN(const Dir cgroups, Mount(root, "cgroups", "cgroup2"));
  RETURN_IF_ERROR(cgroups.WriteFile("cgroup.subtree_control", "+memory +pids"));
  return cgroups.MakeDirs("work");
}

Result<> SetProcessLimits() {
  const rlimit files{65'536, 65'536};
  const rlimit no_core{0, 0};
  // The cgroup bounds processes.
  const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
  RETURN_IF_ERROR(Checked(setrlimit(RLIMIT_NOFILE, &files) | setrlimit(RLIMIT_CORE, &no_core) |
                              setrlimit(RLIMIT_NPROC, &unlimited),
                          "cannot set a resource limit"));
  return Checked(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL), "cannot set no_new_privs");
}

}  // namespace

Result<BootedMachine> Boot() {
  umask(0);
  ASSIGN_OR_RETURN(const Dir root, Dir::Open("/"));
  // The kernel's own initrd has one, with only a console in it.
  RETURN_IF_ERROR(root.RemoveTree("dev"));
  RETURN_IF_ERROR(jail::AddDevices(root));
  ASSIGN_OR_RETURN(const Dir devices, Mount(root, "devices", "devtmpfs"));
  RETURN_IF_ERROR(Mount(root, "sys", "sysfs"));
  RETURN_IF_ERROR(LoadModules(root));

  BootedMachine machine;
  ASSIGN_OR_RETURN(machine.stream, OpenStream(devices));
  ASSIGN_OR_RETURN(machine.random, devices.OpenBeneath("urandom", O_WRONLY));
  ASSIGN_OR_RETURN(machine.drives, FindDrives());
  ASSIGN_OR_RETURN(machine.workload_cgroup, MakeWorkloadCgroup(root));

  // The network is set up through /proc/sys, which the workload's /proc has read-only.
  ASSIGN_OR_RETURN(const Dir proc, Mount(root, "proc", "proc"));
  RETURN_IF_ERROR(jail::SetUpNetwork());
  RETURN_IF_ERROR(Checked(umount2("/proc", MNT_DETACH) | rmdir("/proc"), "cannot unmount /proc"));
  RETURN_IF_ERROR(jail::AddProc(root));
  RETURN_IF_ERROR(SetProcessLimits());
  umask(022);
  return machine;
}

}  // namespace bulkhead::guest
