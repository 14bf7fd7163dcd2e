#include "image/made_up_files.h"

#include "base/escape.h"
#include "image/account.h"

namespace bulkhead {

std::string HostsFile() {
  return fmt::format("127.0.0.1\tlocalhost {}\n::1\tlocalhost ip6-localhost ip6-loopback\n",
                     kSandboxHostname);
}

Result<Fd> CreatePublicFile(const Dir& folder, const std::string& name, std::string_view content) {
  ASSIGN_OR_RETURN(Fd file, folder.OpenBeneath(name, O_WRONLY | O_CREAT | O_EXCL));
  if (Result<> written = WriteAll(file, content); !written) {
    return Within(Quoted(name), written.error());
  }
  if (fchmod(file.get(), 0644) != 0) return FailErrno("cannot set the mode of {}", Quoted(name));
  return file;
}

}  // namespace bulkhead
