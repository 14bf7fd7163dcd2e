#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"

namespace bulkhead::check {

// What the daemons of one state folder have on the host. While the object lives, orphans become our
// children, so that no process can slip out of sight. We must have no other children.
class Census {
 public:
  // By kind, such as "cgroup". A kind of which there is nothing is absent.
  using Things = std::map<std::string, std::vector<std::string>>;

  explicit Census(std::string state_folder);
  Census(const Census&) = delete;
  Census& operator=(const Census&) = delete;
  ~Census();

  // Call it whenever a daemon has died: the next one removes the names of its cgroups.
  void NoteInstances();
  // Reaps the orphans that have ended, but not `daemon`. False if we have no child left.
  static bool ReapOrphans(pid_t daemon);
  Result<Things> Take(pid_t daemon);

 private:
  void FindCgroups(const std::string& folder, std::vector<std::string>& found) const;

  std::string state_folder_;
  std::set<std::string> cgroup_names_;
};

}  // namespace bulkhead::check
