#include "guest/habitat.h"

#include <sys/mount.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/self.h"

namespace bulkhead::guest {

wire::Hello Habitat::Describe() const {
  utsname names{};
  uname(&names);
  return {std::string(Version()), names.release};
}

Result<> EnterJobRoot(const std::string& root, std::span<const char* const> mounts,
                      bool with_submounts) {
  for (const char* path : mounts) {
    if (mount(path, (root + path).c_str(), nullptr, MS_BIND | (with_submounts ? MS_REC : 0),
              nullptr) != 0) {
      return FailErrno("cannot mount {} in the job's root", path);
    }
  }
  RETURN_IF_ERROR(Checked(chroot(root.c_str()), "cannot enter the job's root"));
  return Checked(chdir("/"), "cannot enter the job's root");
}

}  // namespace bulkhead::guest
