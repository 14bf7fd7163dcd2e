#include "jail/mounts.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace bulkhead::jail {
namespace {

Result<> SetAttributes(const Dir& mount, mount_attr attributes, unsigned flags = 0) {
  return Checked(
      mount_setattr(mount.get(), "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes),
      "cannot set a mount's attributes");
}

}  // namespace

Result<Dir> NewMount(const char* type, const std::vector<std::string>& options,
                     unsigned attributes) {
  const Fd context(fsopen(type, FSOPEN_CLOEXEC));
  if (!context && errno == ENODEV) {
    return Fail(Code::kUnavailable, "this kernel has no {0} filesystem; try `modprobe {0}`", type);
  }
  if (!context) return FailErrno("cannot mount {}", type);
  for (const std::string& option : options) {
    const size_t equals = option.find('=');
    const bool is_flag = equals == std::string::npos;
    if (fsconfig(context.get(), is_flag ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING,
                 option.substr(0, equals).c_str(), is_flag ? nullptr : &option[equals + 1],
                 0) != 0) {
      return FailErrno("cannot mount {} with {}", type, option);
    }
  }
  if (fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return FailErrno("cannot mount {}", type);
  }
  Fd mount(fsmount(context.get(), FSMOUNT_CLOEXEC, attributes));
  if (!mount) return FailErrno("cannot mount {}", type);
  return Dir(std::move(mount));
}

Result<Dir> CloneMount(const Fd& source, unsigned attributes, bool with_submounts) {
  const unsigned depth = with_submounts ? AT_RECURSIVE : 0;
  ASSIGN_OR_RETURN(
      Fd clone,
      Own(open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | depth),
          "cannot make a bind mount"));
  Dir mount(std::move(clone));
  // Private, or what the host mounts there later would arrive without these attributes.
  RETURN_IF_ERROR(SetAttributes(mount, {.attr_set = attributes, .propagation = MS_PRIVATE}, depth));
  return mount;
}

Result<> MapIds(const Dir& mount, const Fd& user_namespace) {
  const Result<> mapped = SetAttributes(
      mount,
      {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = static_cast<uint64_t>(user_namespace.get())});
  if (!mapped && mapped.error().system_error == EINVAL) {
    return Fail(Code::kUnavailable,
                "the state folder's filesystem has no idmapped mounts; put it on ext4, XFS or "
                "Btrfs, with Linux 5.19 or later");
  }
  return mapped;
}

Result<> AttachMount(const Dir& mount, const Dir& parent, const std::string& path) {
  ASSIGN_OR_RETURN(const Fd target, parent.OpenBeneath(path, O_PATH));
  if (move_mount(mount.get(), "", target.get(), "",
                 MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
    return FailErrno("cannot mount on {}", path);
  }
  return {};
}

Result<> DetachMount(const Dir& mount) {
  return Checked(umount2(PathOf(mount.fd()).c_str(), MNT_DETACH), "cannot detach a mount");
}

Result<> MakeReadOnly(const Dir& mount) {
  return SetAttributes(mount, {.attr_set = MOUNT_ATTR_RDONLY});
}

Result<> PivotInto(const Dir& root) {
  RETURN_IF_ERROR(Checked(fchdir(root.get()), "cannot enter the new root"));
  // This stacks the old root on the new one, from where it can be detached.
  RETURN_IF_ERROR(Checked(syscall(SYS_pivot_root, ".", "."), "cannot change the root"));
  RETURN_IF_ERROR(Checked(umount2(".", MNT_DETACH), "cannot drop the old root"));
  return Checked(chdir("/"), "cannot enter the new root");
}

Result<> UnshareMounts() {
  RETURN_IF_ERROR(Checked(unshare(CLONE_NEWNS), "cannot create a mount namespace"));
  // A slave rather than private, so that the host can still unmount its own filesystems.
  return Checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
                 "cannot stop mounts from spreading");
}

std::string PathOf(const Fd& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

}  // namespace bulkhead::jail
