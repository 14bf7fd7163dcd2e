#pragma once

#include <memory>
#include <string>

#include "loop/task.h"
#include "store/storage.h"

namespace bulkhead {

class JobNetwork;
class Sandbox;
struct Verdict;

// What a session puts in the place of the commands of the job that carries its sandbox.
class Resident {
 public:
  virtual ~Resident() = default;

  // Returns when the sandbox is to stop, or has failed. Both last until then.
  virtual Task<Verdict> Occupy(std::shared_ptr<Sandbox> sandbox, JobNetwork& network) = 0;

  std::string disk;  // Where the sandbox's disk is or will be kept. Empty if it cannot be.
  std::chrono::milliseconds lifetime{};
  // The dependency layer: given for a disk that lies over one, and otherwise set by the job.
  std::shared_ptr<OwnedFolder> layer;
  std::string input;  // Set by the job: the tree below the disk, if there is one.
};

}  // namespace bulkhead
