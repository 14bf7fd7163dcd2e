#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "check/api_client.h"
#include "check/child.h"
#include "check/workspace.h"

namespace bulkhead::check {

// A daemon with a new state folder, whose tenants call it with tokens over TCP on loopback. They
// may run the `host` image in the container class. A workspace has room for one.
class TenantDaemon {
 public:
  // It admits `slots` default jobs at once, `interactive_slots` of which batch jobs cannot take.
  static Result<TenantDaemon> Start(const Workspace& workspace,
                                    const std::vector<std::string>& tenants, size_t slots,
                                    size_t interactive_slots = 0);

  Result<ApiClient> ClientOf(const std::string& tenant) const;
  Result<> AwaitFullPool() const;
  const std::string& state_folder() const { return state_folder_; }
  pid_t pid() const { return process_->pid(); }

  // With SIGKILL. It fails if the daemon had ended by itself.
  Result<> Kill();
  void Stop() { process_.reset(); }
  // Starts another on the same state folder, and does not wait for it.
  Result<> Launch();
  Result<> AwaitReady();

 private:
  TenantDaemon() = default;

  Result<ApiClient> Operator() const;

  std::string state_folder_;
  std::optional<Child> process_;
  std::string port_;
  std::map<std::string, std::string> tokens_;
};

}  // namespace bulkhead::check
