#include "image/environment.h"

namespace bulkhead {

Variables DefaultVariables(const Account& account) {
  return {
      // pip falls back to ~/.local when it cannot write to /usr/local: for an ordinary user, and
      // for root under the host image. PIP_USER would force that, but it breaks every venv.
      {"PATH",
       account.home + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
      {"HOME", account.home},
      {"USER", account.name},
      {"LOGNAME", account.name},
      {"LANG", "C.UTF-8"},
      // The system's Python is the sandbox's own copy, so there is nothing to protect.
      {"PIP_BREAK_SYSTEM_PACKAGES", "1"},
      {"PIP_ROOT_USER_ACTION", "ignore"},
      {"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
      // A cache would only double the size of a dependency layer.
      {"PIP_NO_CACHE_DIR", "1"},
  };
}

Variables OfflineVariables() {
  return {
      {"PIP_NO_INDEX", "1"},
      // pip stores this value in its "build isolation" setting as it is, so 0 turns isolation off.
      {"PIP_NO_BUILD_ISOLATION", "0"},
  };
}

}  // namespace bulkhead
