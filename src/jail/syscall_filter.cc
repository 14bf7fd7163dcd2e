#include "jail/syscall_filter.h"

#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>

#include <memory>

#include "base/fd.h"
#include "base/text.h"
#include "jail/container_policy.h"

namespace bulkhead::jail {
namespace {

class Rules {
 public:
  // Calls of another architecture, whose numbers mean other things, fail like unknown ones.
  Rules() : context_(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), seccomp_release) {
    CHECK(context_ != nullptr);
    Note(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
    Note(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2));
  }

  void Add(uint32_t action, std::string_view name, std::vector<scmp_arg_cmp> conditions = {}) {
    const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
    // A call that this libseccomp or architecture does not know stays blocked.
    if (number < 0) return;
    Note(seccomp_rule_add_array(context_.get(), action, number, conditions.size(),
                                conditions.data()));
  }

  Result<std::vector<sock_filter>> Compile() {
    ASSIGN_OR_RETURN(const Fd file, Own(memfd_create("filter", MFD_CLOEXEC), "cannot compile"));
    Note(seccomp_export_bpf(context_.get(), file.get()));
    if (error_ != 0) return SystemFailure(error_, "cannot compile the seccomp filter");
    std::vector<sock_filter> program(BPF_MAXINSNS);
    const std::span bytes(reinterpret_cast<char*>(program.data()),
                          BPF_MAXINSNS * sizeof program[0]);
    ASSIGN_OR_RETURN(const size_t length, ReadAt(file, bytes, 0));
    program.resize(length / sizeof program[0]);
    return program;
  }

 private:
  void Note(int returned) {
    if (returned < 0) error_ = -returned;
  }

  std::unique_ptr<void, decltype(&seccomp_release)> context_;
  int error_ = 0;
};

scmp_arg_cmp Masked(unsigned argument, uint64_t mask, uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

// The kernel ignores the upper half of an int argument, so the filter must too.
scmp_arg_cmp IntIs(unsigned argument, uint32_t value) {
  return Masked(argument, UINT32_MAX, value);
}

// A user namespace would hand out capabilities, and with them much more of the kernel. The other
// kinds need a capability already.
void RefuseUserNamespaces(Rules& rules) {
  for (const std::string_view call : {"clone", "unshare"}) {
    rules.Add(SCMP_ACT_ALLOW, call, {Masked(0, CLONE_NEWUSER, 0)});
    rules.Add(SCMP_ACT_ERRNO(EPERM), call, {Masked(0, CLONE_NEWUSER, CLONE_NEWUSER)});
  }
}

// Asking for any other family or protocol makes the kernel load a module for it, and vsock leads
// out of the network namespace.
void AllowCommonSockets(Rules& rules) {
  rules.Add(SCMP_ACT_ALLOW, "socketpair", {IntIs(0, AF_UNIX)});
  rules.Add(SCMP_ACT_ALLOW, "socket", {IntIs(0, AF_UNIX)});
  rules.Add(SCMP_ACT_ALLOW, "socket", {IntIs(0, AF_NETLINK), IntIs(2, NETLINK_ROUTE)});
  constexpr uint64_t kTypeMask = 0xf;
  for (const uint32_t family : {AF_INET, AF_INET6}) {
    for (const auto& [type, protocol] :
         {std::pair{SOCK_STREAM, IPPROTO_TCP}, std::pair{SOCK_DGRAM, IPPROTO_UDP}}) {
      for (const uint32_t asked : {IPPROTO_IP, protocol}) {
        rules.Add(SCMP_ACT_ALLOW, "socket",
                  {IntIs(0, family), Masked(1, kTypeMask, type), IntIs(2, asked)});
      }
    }
  }
}

}  // namespace

Result<SyscallFilter> SyscallFilter::ForContainer(bool with_clone3) {
  Rules rules;
  for (const std::string_view name : Split(kAllowedSyscalls, ' ')) rules.Add(SCMP_ACT_ALLOW, name);
  if (with_clone3) rules.Add(SCMP_ACT_ALLOW, "clone3");
  RefuseUserNamespaces(rules);
  AllowCommonSockets(rules);
  // Asking, the default, and what debuggers and sanitizers set.
  for (const uint32_t persona : {UINT32_MAX, uint32_t{PER_LINUX}, uint32_t{ADDR_NO_RANDOMIZE}}) {
    rules.Add(SCMP_ACT_ALLOW, "personality", {IntIs(0, persona)});
  }
  // sync would flush every filesystem of the host. It reports nothing, so it can do nothing.
  rules.Add(SCMP_ACT_ERRNO(0), "sync");
  SyscallFilter filter;
  ASSIGN_OR_RETURN(filter.program_, rules.Compile());
  return filter;
}

Result<> SyscallFilter::Load() const {
  const sock_fprog program{static_cast<unsigned short>(program_.size()),
                           const_cast<sock_filter*>(program_.data())};
  return Checked(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program),
                 "cannot load the seccomp filter");
}

}  // namespace bulkhead::jail
