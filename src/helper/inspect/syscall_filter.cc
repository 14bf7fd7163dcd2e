// What a parser that a project has taken over could still ask of the kernel. It cannot run a
// program, start a process or a thread, make a socket, send a signal, make memory executable, or
// write anywhere but to the daemon.
#include "helper/inspect/syscall_filter.h"

#include <fcntl.h>
#include <seccomp.h>
#include <sys/mman.h>

#include <memory>

#include "wire/inspector_protocol.h"

namespace bulkhead::inspect {
namespace {

constexpr int kAllowed[] = {
    // The source. The C library picks one of the two stat calls.
    SCMP_SYS(read),
    SCMP_SYS(pread64),
    SCMP_SYS(lseek),
    SCMP_SYS(fstat),
    SCMP_SYS(newfstatat),
    SCMP_SYS(close),
    // The allocator.
    SCMP_SYS(brk),
    SCMP_SYS(munmap),
    SCMP_SYS(mremap),
    SCMP_SYS(madvise),
    // RE2 and the unwinder set themselves up with pthread_once.
    SCMP_SYS(futex),
    // Leaving.
    SCMP_SYS(exit_group),
#if __has_feature(address_sanitizer)
    SCMP_SYS(sigaltstack),
#endif
};

constexpr int kForFolders[] = {SCMP_SYS(openat2), SCMP_SYS(getdents64), SCMP_SYS(readlinkat)};

Result<> Succeeded(int status) {
  if (status < 0) return SystemFailure(-status, "cannot confine the inspector");
  return {};
}

}  // namespace

Result<> InstallSyscallFilter(bool with_folders) {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), seccomp_release);
  if (!filter) return Succeeded(-ENOMEM);
  const auto allow = [&](int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    return Succeeded(seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, call,
                                            static_cast<unsigned>(conditions.size()),
                                            conditions.begin()));
  };
  for (const int call : kAllowed) RETURN_IF_ERROR(allow(call));
  for (const int call : kForFolders) {
    if (with_folders) RETURN_IF_ERROR(allow(call));
  }
  RETURN_IF_ERROR(allow(SCMP_SYS(write), {{0, SCMP_CMP_EQ, wire::kInspectorControlFd, 0}}));
  // The allocator again, for data only.
  RETURN_IF_ERROR(allow(SCMP_SYS(mmap), {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}}));
  // Each walk of the source takes a descriptor of its own.
  RETURN_IF_ERROR(allow(SCMP_SYS(fcntl), {{1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0}}));
  // This sets no_new_privs too.
  return Succeeded(seccomp_load(filter.get()));
}

}  // namespace bulkhead::inspect
