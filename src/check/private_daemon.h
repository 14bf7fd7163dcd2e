#pragma once

#include <memory>
#include <string>
#include <vector>

#include "check/child.h"
#include "check/workspace.h"
#include "model/json.h"

namespace bulkhead::check {

// A daemon with a new state folder, used only through the CLI. Destroying the object returns once
// the daemon and its sandboxes are gone.
class PrivateDaemon {
 public:
  // `config` is the text of its configuration. Returns once its container pool is full.
  static Result<std::unique_ptr<PrivateDaemon>> Start(const Workspace& workspace,
                                                      std::string_view config = "");
  ~PrivateDaemon();

  // A call of `bulkhead` that reaches this daemon.
  Call Cli(const std::vector<std::string>& arguments) const;

  // Only the container class's pool fills before the class's first job.
  Result<> AwaitFullPool(std::string_view runtime = "container");
  // The results of the `count` newest jobs, newest first.
  Result<std::vector<json::value>> LatestResults(size_t count);
  Result<uint64_t> PeakResidentBytes();

 private:
  PrivateDaemon(Call cli, Child process) : cli_(std::move(cli)), process_(std::move(process)) {}

  Result<> RequireAlive();
  Result<json::value> Ask(std::vector<std::string> arguments);

  Call cli_;
  Child process_;
  bool has_died_ = false;
};

}  // namespace bulkhead::check
