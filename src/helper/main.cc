// bulkhead-helper: unpacks one archive, as wire/helper_protocol.h describes.
#include <unistd.h>

#include <array>

#include "base/log.h"
#include "helper/archive_reader.h"
#include "helper/syscall_filter.h"
#include "helper/unpack.h"

namespace bulkhead::helper {
namespace {

Result<wire::UnpackRequest> ReadRequest(const Fd& control) {
  std::array<char, 256> packet{};
  ASSIGN_OR_RETURN(const size_t size, ReadSome(control, packet));
  const auto request = wire::Decode<wire::UnpackRequest>({packet.data(), size});
  if (!request || request->kind > wire::TreeKind::kRoot) {
    return Fail(Code::kInternal, "the archive helper got a malformed request");
  }
  return request;
}

Result<> Confine() {
  RETURN_IF_ERROR(PrepareToReadArchives());
  return InstallSyscallFilter();
}

Result<> Serve(const Fd& control) {
  const Result<> confined = Confine();
  // Read even after a failure: leaving a packet unread would reset the socket and lose the reply.
  ASSIGN_OR_RETURN(const wire::UnpackRequest request, ReadRequest(control));
  RETURN_IF_ERROR(confined);
  return Unpack(Fd(wire::kHelperArchiveFd), Dir(Fd(wire::kHelperTargetFd)), request);
}

int Run() {
  const Fd control(wire::kHelperControlFd);
  wire::UnpackReply reply;
  if (Result<> served = Serve(control); !served) reply.error = std::move(served.error());
  const Result<> sent = WriteAll(control, wire::Encode(reply));
  if (!sent) LogError("bulkhead-helper is for the daemon to run: {}", sent.error().message);
  return sent ? 0 : 1;
}

}  // namespace
}  // namespace bulkhead::helper

int main() {
  // The libraries' exit handlers have nothing to save, and the filter was not made for them.
  _exit(bulkhead::helper::Run());
}
