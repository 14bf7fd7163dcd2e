// The agent's side of wire/sudo_protocol.h. Its clients are the workload, and so hostile.
#pragma once

#include <poll.h>

#include <list>
#include <span>
#include <vector>

#include "guest/spawn.h"

namespace bulkhead::guest {

class SudoServer {
 public:
  explicit SudoServer(const WorkloadBounds& bounds) : bounds_(bounds) {}

  // Until then there is no socket, and so no way to become root.
  Result<> Open();

  // OnReady takes the entries that Watch appended.
  void Watch(std::vector<pollfd>& watched) const;
  void OnReady(std::span<const pollfd> watched);
  void OnExit(pid_t pid, int wait_status);

 private:
  struct Client {
    Fd socket;
    Child child;  // It keeps its place until the child has ended.
  };

  Result<> Serve(Client& client) const;

  const WorkloadBounds& bounds_;
  Fd listener_;
  std::list<Client> clients_;
};

}  // namespace bulkhead::guest
