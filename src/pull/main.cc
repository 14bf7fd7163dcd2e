// bulkhead-pull: fetches one image, as wire/pull_protocol.h describes.
#include <curl/curl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/log.h"
#include "base/one_id.h"
#include "pull/download.h"
#include "wire/packets.h"
#include "wire/pull_protocol.h"

namespace bulkhead::pull {
namespace {

constexpr uid_t kNobody = 65534;
constexpr rlim_t kMaxMemory = kGiB;

// It reads what strangers send, and from here on needs only the descriptors that it has.
Result<> GiveUpPrivileges() {
  if (geteuid() == 0 && !HasOneId()) {
    RETURN_IF_ERROR(Checked(setgroups(0, nullptr), "cannot leave root's groups"));
    RETURN_IF_ERROR(Checked(setresgid(kNobody, kNobody, kNobody), "cannot change group"));
    RETURN_IF_ERROR(Checked(setresuid(kNobody, kNobody, kNobody), "cannot change user"));
  }
  const rlimit memory{kMaxMemory, kMaxMemory};
  // It fails only where the limit is lower already.
  setrlimit(RLIMIT_DATA, &memory);
  RETURN_IF_ERROR(Checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot give up privileges"));
  // Other processes of that user must not read the credentials.
  RETURN_IF_ERROR(Checked(prctl(PR_SET_DUMPABLE, 0), "cannot hide from other processes"));
  // Last, since a change of user clears it. If the daemon has gone already, the next message fails.
  return Checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot arrange to end with the daemon");
}

template <typename T>
Result<T> ForSetting(std::string_view name, Result<T> result) {
  if (!result) return Within(name, std::move(result.error()));
  return result;
}

Result<> Serve(const Fd& control) {
  ASSIGN_OR_RETURN(const auto packet, wire::Receive<wire::PullRequest>(control.get()));
  if (!packet) return Fail(Code::kInternal, "no request came");
  const wire::PullRequest& request = packet->message;
  Registry::Access access{
      .credentials = {request.username, request.password, request.identity_token},
      .plain_http = request.plain_http};
  ASSIGN_OR_RETURN(access.reference, oci::ParseReference(request.reference));
  if (access.credentials == oci::Credentials{} && !request.auth_file.empty()) {
    ASSIGN_OR_RETURN(
        access.credentials,
        ForSetting("images.auth_file",
                   oci::LoadCredentials(request.auth_file, access.reference.registry)));
  }
  Network network{.proxy = request.proxy};
  if (!request.ca_file.empty()) {
    ASSIGN_OR_RETURN(network.certificates,
                     ForSetting("images.ca_file", ReadPath(request.ca_file, 4 * kMiB)));
  }
  RETURN_IF_ERROR(GiveUpPrivileges());
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    return Fail(Code::kInternal, "cannot start libcurl");
  }
  return Download(access, network, control, Fd(wire::kPullFileFd));
}

int Run() {
  std::signal(SIGPIPE, SIG_IGN);
  const Fd control(wire::kPullControlFd);
  wire::PullEnded ended;
  if (Result<> served = Serve(control); !served) ended.error = std::move(served.error());
  const Result<> sent = wire::Send(control.get(), wire::PullEvent(std::move(ended)));
  if (!sent && sent.error().system_error != EPIPE) {
    LogError("bulkhead-pull is for the daemon to run: {}", sent.error().message);
  }
  return sent ? 0 : 1;
}

}  // namespace
}  // namespace bulkhead::pull

int main() { return bulkhead::pull::Run(); }
