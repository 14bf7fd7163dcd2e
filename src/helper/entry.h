#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace bulkhead::helper {

enum class EntryType : uint8_t { kFile, kFolder, kSymlink, kHardLink, kDevice, kFifo, kSocket };

struct Attributes {
  mode_t mode = 0;  // Without the type.
  int64_t uid = 0;
  int64_t gid = 0;
  timespec modified{};
};

// What an archive claims about one of its members. None of it has been checked.
struct Entry {
  EntryType type = EntryType::kFile;
  std::string name;  // With "/" between its parts, whatever system wrote it.
  std::string link_target;
  uint64_t size = 0;
  Attributes attributes;
};

}  // namespace bulkhead::helper
