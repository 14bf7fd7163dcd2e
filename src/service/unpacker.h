// Takes an uploaded archive to a tree in staging. The daemon itself parses none of it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "loop/semaphore.h"
#include "runtime/jail_client.h"
#include "service/site.h"
#include "wire/helper_protocol.h"

namespace bulkhead {

struct Upload {
  // Gives the next piece, which is empty only at the end.
  std::function<Task<Result<std::string_view>>()> read;
  std::optional<uint64_t> declared_size;
};

struct Archive {
  Fd file;
  std::string digest;  // Empty for an image, which goes by its content.
};

class Unpacker {
 public:
  Unpacker(Site site, JailClient& jail) : site_(site), jail_(jail) {}

  Task<Result<Archive>> Receive(Upload upload, wire::TreeKind kind);
  // `target` is an empty folder's path in staging.
  Task<Result<>> Unpack(const Archive& archive, wire::TreeKind kind, std::string target);
  // The same, and sets the request's limits.
  Task<Result<>> Unpack(const Archive& archive, wire::UnpackRequest request, std::string target,
                        std::function<bool()> abandoned);

  wire::UnpackLimits LimitsFor(wire::TreeKind kind) const;

 private:
  // Each helper may take a CPU and a gigabyte that no job has reserved.
  static constexpr size_t kMaxHelpers = 4;

  Site site_;
  JailClient& jail_;
  Semaphore helpers_{kMaxHelpers};
};

}  // namespace bulkhead
