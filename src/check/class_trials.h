// Whether each runtime class can run here, found by running a job in it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/json.h"

namespace bulkhead::check {

struct Trial {
  enum class Status : uint8_t { kNotTried, kCannotRun, kWorks };

  std::string runtime;
  Status status = Status::kNotTried;
  std::string reason;  // Unless it works. Bulkhead's errors carry their remedy.
  json::value record;  // Null if no job was accepted.
};

// The file that a daemon started by this call would read, or "" for none.
Result<std::string> FindConfigFile();

// One for each class, the default first. They use a temporary state folder, whose daemon is gone
// on return.
std::vector<Trial> TryClasses(const std::string& config_file);

}  // namespace bulkhead::check
