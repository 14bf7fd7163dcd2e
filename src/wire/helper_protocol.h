// How the daemon runs bulkhead-helper.
//
// The jail starts it with no arguments or variables, in namespaces and a cgroup of its own, with a
// root that holds only the host's /usr, read-only. It has three descriptors besides 0 to 2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wire/codec.h"

namespace bulkhead::wire {

// A SOCK_SEQPACKET socket: the helper reads one UnpackRequest and writes one UnpackReply.
constexpr int kHelperControlFd = 3;
// A regular file, open for reading.
constexpr int kHelperArchiveFd = 4;
// An empty folder, the only place that the helper can write.
constexpr int kHelperTargetFd = 5;

enum class TreeKind : uint8_t {
  // A customer's project. The helper runs as the files' owner, with no capabilities.
  kProject,
  // An image's root. The helper is its namespace's root and restores owners and modes.
  kRoot,
  // What a microVM's agent collected, as wire/tree_stream.h describes. Run as for kRoot.
  kGuestTree,
  // An image in any form: a root, an OCI layout or a Docker archive. Run as for kRoot.
  kImage,
};

// What kImage leaves in the target. Of a layered image, the root is kLayeredRoot, and
// kImageDescription is an oci::Description. Without that file, the root is kUnpackedArchive.
constexpr const char* kUnpackedArchive = "archive";
constexpr const char* kLayeredRoot = "root";
constexpr const char* kImageDescription = "image.json";

struct UnpackLimits {
  uint64_t max_entries = 0;  // Folders that are only implied count too.
  uint32_t max_depth = 0;    // Names in one path.
  uint64_t max_bytes = 0;    // Apparent sizes, each hard link counted unless it is a layer's.
  // Unpacked bytes may be this many times the archive's size, plus the allowance.
  uint64_t max_expansion = 0;
  uint64_t expansion_allowance = 0;
  WIRE_FIELDS(max_entries, max_depth, max_bytes, max_expansion, expansion_allowance)
};

struct UnpackRequest {
  TreeKind kind = TreeKind::kProject;
  UnpackLimits limits;
  // For kImage, to choose among an archive's images: the one that `ref` names, or without a `ref`
  // the only one, or else the one that `name` names.
  std::string ref;
  std::string name;
  WIRE_FIELDS(kind, limits, ref, name)
};

struct UnpackReply {
  std::optional<Error> error;
  WIRE_FIELDS(error)
};

}  // namespace bulkhead::wire
