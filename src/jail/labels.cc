#include "jail/labels.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/fd.h"

namespace bulkhead::jail {
namespace {

Result<> WriteAttribute(const char* path, const std::string& value) {
  ASSIGN_OR_RETURN(const Fd attribute, OpenPath(path, O_WRONLY));
  return WriteAll(attribute, value);
}

Result<> ApplyProfile(const std::string& profile) {
  if (!ReadPath("/sys/module/apparmor/parameters/enabled", 16).value_or("").starts_with('Y')) {
    return Fail(Code::kUnavailable, "AppArmor is not enabled on this host");
  }
  const Result<> written = WriteAttribute("/proc/self/attr/apparmor/exec", "exec " + profile);
  if (!written && written.error().system_error == ENOENT) {
    return Fail(Code::kUnavailable, "it is not loaded; load it with apparmor_parser");
  }
  return written;
}

Result<> ApplyLabel(const std::string& label) {
  // Without SELinux the attribute is another module's, or takes any text and does nothing.
  if (!ReadPath("/sys/fs/selinux/enforce", 16).value_or("").starts_with('1')) {
    return Fail(Code::kUnavailable, "SELinux is not enforcing on this host");
  }
  return WriteAttribute("/proc/self/attr/exec", label);
}

}  // namespace

Result<> ApplyAtExec(const wire::SecurityLabels& labels) {
  if (const std::string& profile = labels.apparmor_profile; !profile.empty()) {
    const Result<> applied = ApplyProfile(profile);
    if (!applied)
      return Within("cannot apply apparmor_profile " + Quoted(profile), applied.error());
  }
  if (const std::string& label = labels.selinux_label; !label.empty()) {
    const Result<> applied = ApplyLabel(label);
    if (!applied) return Within("cannot apply selinux_label " + Quoted(label), applied.error());
  }
  return {};
}

}  // namespace bulkhead::jail
