// The system calls that a container's workload may make with any arguments. syscall_filter.cc has
// those whose arguments matter.
//
// Everything else fails with ENOSYS, as on a kernel that lacks the call, so that libraries fall
// back to an older way. Left out on purpose, since each is a wide or often faulty door into the
// kernel that builds and tests do without: io_uring, bpf, perf_event_open, userfaultfd, the
// keyrings, fanotify, modify_ldt, vmsplice, file handles, NUMA page moves, and every call that
// mounts, enters a namespace, loads a module or sets the clock.
#pragma once

#include <string_view>

namespace bulkhead::jail {

constexpr std::string_view kAllowedSyscalls =
    // Descriptors and their data.
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee copy_file_range "
    "fsync fdatasync sync_file_range fallocate ftruncate fadvise64 readahead "
    // Names and attributes. mknod is for FIFOs: devices need a capability that nobody here has.
    "open openat openat2 creat access faccessat faccessat2 stat lstat fstat newfstatat statx "
    "statfs fstatfs getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir link linkat "
    "symlink symlinkat readlink readlinkat rename renameat renameat2 unlink unlinkat mknod mknodat "
    "truncate chmod fchmod fchmodat fchmodat2 chown fchown fchownat lchown umask utime utimes "
    "utimensat futimesat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr "
    "lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
    // Waiting.
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    "futex futex_waitv get_robust_list set_robust_list restart_syscall "
    // Memory.
    "brk mmap mremap munmap mprotect madvise msync mincore mlock mlock2 mlockall munlock "
    "munlockall membarrier memfd_create pkey_alloc pkey_free pkey_mprotect get_mempolicy "
    // Processes and threads.
    "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp "
    "setpgid getsid setsid set_tid_address arch_prctl prctl rseq pidfd_open getrlimit setrlimit "
    "prlimit64 getrusage times "
    // Debuggers. They reach only processes of the same user, and never the agent.
    "ptrace process_vm_readv process_vm_writev "
    // Identity, which changes only for those that hold the capability.
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid "
    "setfsuid setgid setregid setresgid setfsgid setgroups capget capset "
    // A workload may confine itself further.
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    // Signals.
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd "
    "signalfd4 pause "
    // Scheduling. Resource limits rule out real time and raised priorities.
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set "
    "getcpu "
    // Time.
    "clock_gettime clock_getres clock_nanosleep gettimeofday time nanosleep alarm getitimer "
    "setitimer timer_create timer_delete timer_gettime timer_settime timer_getoverrun "
    "timerfd_create timerfd_gettime timerfd_settime "
    // Sockets that exist already, in a network of loopback alone.
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
    "sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg "
    // System V and POSIX IPC, within the sandbox's own namespace.
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
    "mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
    // The rest.
    "uname sysinfo getrandom syncfs";

}  // namespace bulkhead::jail
