// A Python kernel inside a session, which runs one cell at a time and keeps its variables.
#pragma once

#include <memory>
#include <string>

#include "api/e2b/sandbox_call.h"

namespace bulkhead::api::e2b {

struct Cell {
  std::string code;
  Variables env;
};

// Its session keeps it, so it outlasts its kernels. Each is started by the cell that needs it.
class CodeContext : public std::enable_shared_from_this<CodeContext> {
 public:
  explicit CodeContext(std::string cwd) : cwd_(std::move(cwd)) {}

  const std::string& id() const { return id_; }
  const std::string& cwd() const { return cwd_; }

  // Waits for its turn, and streams the response. If the client goes, the cell is interrupted.
  Task<Result<>> Execute(const SandboxCall& call, Cell cell);
  // Kills the kernel and what it has started.
  void Restart();
  // Also turns away the cells that wait.
  void Close();

 private:
  class Run;

  Task<Result<std::shared_ptr<Command>>> StartKernel(LiveSession& live);

  std::string id_ = RandomName();
  std::string cwd_;
  std::weak_ptr<Command> kernel_;
  // The client believes that there is a kernel: it has not asked for its end, nor been told of it.
  bool has_state_ = false;
  bool busy_ = false;
  bool closed_ = false;
  Signal freed_;
};

}  // namespace bulkhead::api::e2b
