// Work on a session's files. The agent forks for each errand, so it is done as the asking user,
// within the workload's limits, and needs nothing of the image. The answer comes on the process's
// standard output: the file's bytes for kRead, and otherwise frames (wire/frames.h). A failure is
// an exit code that is an errno.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wire/codec.h"

namespace bulkhead::wire {

constexpr uint32_t kMaxErrandFrameBytes = 64 * 1024;

// An extended attribute.
struct Attribute {
  std::string name;  // Without "user.".
  std::string value;
  WIRE_FIELDS(name, value)
};

struct Errand {
  enum Kind : uint8_t {
    kIdentify,    // `path` is a user, as a job names one. Gives an Identity.
    kStat,        // Gives a FileInfo, as do the next three.
    kMakeFolder,  // With its parents. EEXIST if the folder is there.
    kMove,        // To `target`, whose parents are made.
    kWrite,       // From standard input. Makes parents, and writes through a symlink.
    kList,        // A FileInfo for each entry, depth-first by name, down to `depth`.
    kRemove,      // With all below it. An absent path is no error.
    kRead,        // A FileInfo's frame comes before the bytes.
    kWatch,       // FileEvents, until it is killed. The first is kWatching.
  };

  Kind kind = kStat;
  std::string path;
  std::string target;
  uint32_t depth = 1;  // For kWatch, more than 1 means every depth.
  std::optional<uint32_t> mode;
  std::vector<Attribute> attributes;  // For kWrite: they replace the file's.
  bool passes_modes = false;          // As root would, though what it makes is the user's.
  WIRE_FIELDS(kind, path, target, depth, mode, attributes, passes_modes)
};

struct Identity {
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::vector<uint32_t> groups;
  std::string name;
  std::string home;
  WIRE_FIELDS(uid, gid, groups, name, home)
};

// All of it is the sandbox's word: its texts may hold any bytes.
struct FileInfo {
  std::string path;   // Absolute.
  uint32_t mode = 0;  // With its kind, as from lstat.
  uint64_t size = 0;
  std::string owner;
  std::string group;
  int64_t modified = 0;      // Unix milliseconds.
  std::string target;        // Of a symlink: absolute, and resolved if it leads anywhere.
  uint32_t target_mode = 0;  // Of what it leads to, or 0.
  std::vector<Attribute> attributes;
  WIRE_FIELDS(path, mode, size, owner, group, modified, target, target_mode, attributes)
};

struct FileEvent {
  // A rename is kRenamed for the old name and kCreated for the new.
  enum Kind : uint8_t { kWatching, kCreated, kWritten, kRemoved, kRenamed, kAttributesChanged };

  Kind kind = kWatching;
  std::string name;              // From the watched folder.
  std::optional<FileInfo> info;  // Unless it has gone.
  WIRE_FIELDS(kind, name, info)
};

}  // namespace bulkhead::wire
