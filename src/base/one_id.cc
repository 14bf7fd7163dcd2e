#include "base/one_id.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace bulkhead {
namespace {

bool ReadHasOneId() {
  // Each line has the first id inside, the first outside, and how many there are.
  const std::string map = ReadPath("/proc/self/uid_map", 64 * 1024).value_or("");
  char* rest = nullptr;
  const unsigned long inside = std::strtoul(map.c_str(), &rest, 10);
  const unsigned long outside = std::strtoul(rest, &rest, 10);
  const unsigned long count = std::strtoul(rest, &rest, 10);
  // Workloads share the one id, so it may never be the host's root.
  return inside == 0 && outside != 0 && count == 1 && std::string_view(rest) == "\n";
}

}  // namespace

bool HasOneId() {
  static const bool answer = ReadHasOneId();
  return answer;
}

Result<> SetOwner(const Fd& file, uid_t uid, gid_t gid, const char* name) {
  // By the error rather than by HasOneId, since the helper has no /proc to ask.
  if (fchownat(file.get(), name, uid, gid, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0 ||
      errno == EINVAL) {
    return {};
  }
  return FailErrno("cannot set an owner");
}

}  // namespace bulkhead
