// Takes a state folder for one daemon.
#pragma once

#include <string>

#include "base/dir.h"

namespace bulkhead::serve {

class StateClaim {
 public:
  // Creates the folder if need be. kBusy while another daemon has it.
  static Result<StateClaim> Take(const std::string& path);

  const Dir& folder() const { return folder_; }

  // Listens on the folder's socket, in place of one that a dead daemon left.
  Result<Fd> Listen() const;
  // After this, a new client finds no daemon and waits for the claim to end.
  void RemoveSocket() const;

 private:
  Dir folder_;
  Fd lock_;
};

}  // namespace bulkhead::serve
