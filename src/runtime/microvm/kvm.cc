#include "runtime/microvm/kvm.h"

#include <cpuid.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "base/fd.h"

namespace bulkhead {
namespace {

bool HasHardwareVirtualisation() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  constexpr unsigned kVmx = 1U << 5;
  constexpr unsigned kSvm = 1U << 2;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & kVmx) != 0) return true;
  return __get_cpuid(0x8000'0001, &eax, &ebx, &ecx, &edx) != 0 && (ecx & kSvm) != 0;
}

Result<> CreateMachine() {
  // A paravirtual KVM opens and creates machines without either, and then cannot boot our kernel.
  if (!HasHardwareVirtualisation()) {
    return Fail(Code::kUnavailable,
                "the CPU has neither vmx nor svm (enable virtualisation in the firmware, or nested "
                "virtualisation if this host is a VM)");
  }
  const Result<Fd> kvm = OpenPath("/dev/kvm", O_RDWR);
  if (!kvm) return Within("try `modprobe kvm_intel` or `modprobe kvm_amd`", kvm.error());
  if (ioctl(kvm->get(), KVM_GET_API_VERSION, 0) != KVM_API_VERSION) {
    return Fail(Code::kUnavailable, "/dev/kvm has an unknown interface");
  }
  ASSIGN_OR_RETURN(const Fd machine,
                   Own(ioctl(kvm->get(), KVM_CREATE_VM, 0), "it cannot create a machine"));
  RETURN_IF_ERROR(Own(ioctl(machine.get(), KVM_CREATE_VCPU, 0), "it cannot create a CPU"));
  return {};
}

}  // namespace

Result<> ProbeKvm() {
  const Result<> created = CreateMachine();
  if (created) return {};
  return Fail(Code::kUnavailable, "KVM does not work here: {}", created.error().message);
}

}  // namespace bulkhead
