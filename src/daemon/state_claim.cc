#include "daemon/state_claim.h"

#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/escape.h"
#include "model/state_folder.h"

namespace bulkhead::serve {
namespace {

// Stored images hold setuid files, and stored inputs belong to a uid that a person may have.
Result<> MakePrivate(const Dir& folder) {
  ASSIGN_OR_RETURN(const struct stat status, Stat(folder.fd()));
  if (status.st_uid != geteuid()) {
    return Fail(Code::kForbidden, "it belongs to user {}, who could change what runs there",
                status.st_uid);
  }
  if ((status.st_mode & S_ISVTX) != 0) {
    return Fail(Code::kForbidden, "it is a shared folder; name a folder inside it");
  }
  if ((status.st_mode & 077) == 0) return {};
  return Checked(fchmod(folder.get(), 0700), "cannot make it private");
}

}  // namespace

Result<StateClaim> StateClaim::Take(const std::string& path) {
  StateClaim claim;
  const Result<> opened = [&]() -> Result<> {
    ASSIGN_OR_RETURN(claim.folder_, Dir::Create(path));
    RETURN_IF_ERROR(MakePrivate(claim.folder_));
    ASSIGN_OR_RETURN(claim.lock_, claim.folder_.OpenBeneath(kDaemonLockName, O_RDWR | O_CREAT));
    return {};
  }();
  if (!opened) return Within("cannot use the state folder " + Quoted(path), opened.error());
  if (flock(claim.lock_.get(), LOCK_EX | LOCK_NB) == 0) return claim;
  if (errno != EWOULDBLOCK) return FailErrno("cannot lock {}", kDaemonLockName);
  return Fail(Code::kBusy, "a daemon already serves {}; stop it with `bulkhead shutdown`",
              Quoted(path));
}

Result<Fd> StateClaim::Listen() const {
  ASSIGN_OR_RETURN(Fd listener,
                   Own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot create a socket"));
  RemoveSocket();
  // bind gives the name the socket's own mode.
  RETURN_IF_ERROR(Checked(fchmod(listener.get(), 0600), "cannot make the socket private"));
  const sockaddr_un address = SocketAddress(folder_, kSocketName);
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return FailErrno("cannot listen on {}", kSocketName);
  }
  return listener;
}

void StateClaim::RemoveSocket() const { unlinkat(folder_.get(), kSocketName, 0); }

}  // namespace bulkhead::serve
