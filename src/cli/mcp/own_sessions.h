// The sessions that this server has made: the only ones that it reaches, and none outlives it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "base/fd.h"
#include "base/ids.h"

namespace bulkhead::cli::mcp {

class OwnSessions {
 public:
  static constexpr std::string_view kLabel = "bulkhead.mcp";

  // Forks a process that deletes them when this one ends, even by SIGKILL. Call it before there
  // are threads.
  Result<> StartReaper();
  // Returns once they are gone.
  void DeleteAll();

  // The value of kLabel that each must be given.
  const std::string& mark() const { return mark_; }

  // Calls `create`, which gives an id, unless there would be more than `most`.
  Result<> Add(uint64_t most, const std::function<Result<std::string>()>& create);
  void Forget(const std::string& id);
  // "/v1/sessions/ID", or kNotFound.
  Result<std::string> RouteOf(const std::string& id) const;

 private:
  const std::string mark_ = RandomName() + RandomName();
  pid_t reaper_ = 0;
  mutable std::mutex mutex_;
  Fd lifeline_;
  bool reaper_knows_ = false;
  std::set<std::string> ids_;
  uint64_t starting_ = 0;
};

}  // namespace bulkhead::cli::mcp
