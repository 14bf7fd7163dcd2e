// What /proc and /sys say about the host. Nothing here needs root.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bulkhead::check {

struct Fact {
  // What cannot be read is kUnknown, never kOk.
  enum class Level : uint8_t { kOk, kNote, kUnknown, kWarning };

  std::string name;
  Level level = Level::kUnknown;
  std::string state;
  std::string advice;
  std::vector<std::pair<std::string, std::string>> details;
};

// `root` is the folder that holds proc and sys.

// CPU vulnerabilities, SMT, KSM, swap and the page cache.
std::vector<Fact> ReadSharing(const std::string& root);
// AppArmor, its restriction of user namespaces, and SELinux.
std::vector<Fact> ReadSecurityModules(const std::string& root);

}  // namespace bulkhead::check
