# libseccomp is the one library here: writing BPF by hand for 250 calls would be the greater risk.
find_library(SECCOMP_STATIC libseccomp.a REQUIRED)

bulkhead_library(jail
  cell.cc cgroup.cc cgroup_home.cc container.cc disk.cc furnishings.cc helper.cc id_lease.cc
  instance.cc keeper.cc mounts.cc oom_watch.cc process.cc root_fs.cc sweep.cc syscall_filter.cc
  user_namespace.cc
  LINKS base wire ${SECCOMP_STATIC})
bulkhead_program(bulkhead-jail STATIC main.cc LINKS jail)

bulkhead_test(jail_test cgroup_home_test.cc LINKS jail)
