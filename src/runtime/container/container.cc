#include "runtime/container/container.h"

#include "base/self.h"
#include "runtime/jailed_sandbox.h"

namespace bulkhead {
namespace {

class ContainerRuntime final : public Runtime {
 public:
  ContainerRuntime(Executor loop, JailClient& jail) : loop_(std::move(loop)), jail_(jail) {
    record_["runtime"] = "container";
    record_["runtime_build"] = fmt::format("bulkhead-jail {}", Version());
    record_["runtime_settings"] = {{"cgroup_version", jail.cgroup_version()}};
    record_["security_profile"] = {
        {"name", "hardened"},
        {"namespaces", {"user", "mount", "pid", "network", "ipc", "uts", "cgroup"}},
        {"host_ids", "private"},
        {"no_new_privs", true},
        {"seccomp", "allow list"}};
  }

  std::shared_ptr<Sandbox> Start(const wire::Resources& expected) override {
    return JailedSandbox::Start(loop_, jail_, wire::StartContainer{expected});
  }

  const json::object& record() const override { return record_; }

 private:
  Executor loop_;
  JailClient& jail_;
  json::object record_;
};

}  // namespace

std::unique_ptr<Runtime> MakeContainerRuntime(const Executor& loop, JailClient& jail) {
  return std::make_unique<ContainerRuntime>(loop, jail);
}

}  // namespace bulkhead
