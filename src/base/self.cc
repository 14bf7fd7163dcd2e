#include "base/self.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "base/escape.h"

namespace bulkhead {

std::string_view Version() { return BULKHEAD_VERSION; }

Result<std::string> SiblingProgram(std::string_view name) {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = readlink("/proc/self/exe", buffer.data(), buffer.size());
  if (length < 0) return FailErrno("cannot find this program's folder");
  std::string path(buffer.data(), static_cast<size_t>(length));
  path.resize(path.rfind('/') + 1);
  path += name;
  if (access(path.c_str(), X_OK) != 0) {
    return Fail(Code::kUnavailable, "the program {} is missing; build or install Bulkhead again",
                Quoted(path));
  }
  return path;
}

}  // namespace bulkhead
