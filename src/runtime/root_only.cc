#include "runtime/root_only.h"

#include "runtime/jailed_sandbox.h"

namespace bulkhead {
namespace {

class Refusal final : public JailedSandbox {
 public:
  Refusal(Workshop workshop, std::string name)
      : JailedSandbox(workshop, ClassConfig{}), name_(std::move(name)) {}

 private:
  Task<Result<>> Build() override {
    co_return Fail(Code::kUnavailable, "the {} class needs root; use sudo, or --runtime container",
                   name_);
  }

  std::string name_;
};

class RootOnlyRuntime final : public Runtime {
 public:
  RootOnlyRuntime(std::string name, Workshop workshop)
      : name_(std::move(name)), workshop_(workshop) {}

  std::shared_ptr<Sandbox> Start(const Shape& /*shape*/) override {
    return std::make_shared<Refusal>(workshop_, name_)->Launch();
  }

  Shape Generalise(const Shape& /*shape*/) const override { return {}; }
  uint64_t Overhead(const wire::Resources& /*resources*/) const override { return 0; }
  json::object record() const override { return {{"runtime", name_}}; }

 private:
  std::string name_;
  Workshop workshop_;
};

}  // namespace

std::unique_ptr<Runtime> MakeRootOnlyRuntime(std::string name, Workshop workshop) {
  return std::make_unique<RootOnlyRuntime>(std::move(name), workshop);
}

}  // namespace bulkhead
