// How the daemon runs bulkhead-pull, which is the only program that talks to registries.
//
// It reads one PullRequest, and writes PullEvents until one is PullEnded. By then its file is a tar
// of an OCI layout with one image. The layers in it are unchecked: the helper checks every digest.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "wire/codec.h"

namespace bulkhead::wire {

// A SOCK_SEQPACKET socket.
constexpr int kPullControlFd = 3;
// An empty regular file, open for writing.
constexpr int kPullFileFd = 4;

struct PullRequest {
  std::string reference;
  // Without any of these three, they are looked up in `auth_file`, if there is one.
  std::string username;
  std::string password;
  std::string identity_token;
  std::string auth_file;
  std::string ca_file;
  std::string proxy;
  std::vector<std::string> plain_http;
  WIRE_FIELDS(reference, username, password, identity_token, auth_file, ca_file, proxy, plain_http)
};

// No layer is fetched until the daemon has answered with PullProceed.
struct PullFound {
  std::string digest;  // Of the manifest for this machine.
  uint64_t total_bytes = 0;
  WIRE_FIELDS(digest, total_bytes)
};

struct PullProceed {
  bool proceed = true;
  WIRE_FIELDS(proceed)
};

struct PullProgress {
  uint64_t bytes = 0;
  WIRE_FIELDS(bytes)
};

struct PullEnded {
  std::optional<Error> error;
  WIRE_FIELDS(error)
};

using PullEvent = std::variant<PullFound, PullProgress, PullEnded>;

}  // namespace bulkhead::wire
