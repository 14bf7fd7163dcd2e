#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/dir.h"

namespace bulkhead::jail {

enum Controller : uint8_t { kMemory, kPids, kCpu, kCpuAccounting };
constexpr std::array<Controller, 4> kControllers{kMemory, kPids, kCpu, kCpuAccounting};

// One group, in every hierarchy that holds one of our controllers: a single folder with cgroup v2,
// and up to four with v1. Destroying the object leaves the group in place.
class Cgroup {
 public:
  // Where each controller's folder is. Several may be the same.
  using Paths = std::array<std::string, kControllers.size()>;
  static Result<Cgroup> Open(const Paths& paths, bool unified);

  Cgroup() = default;

  bool unified() const { return unified_; }
  const Dir& folder(Controller controller) const { return folders_[index_[controller]]; }

  Result<Cgroup> CreateChild(const std::string& name) const;
  // A child that has its own memory and process limits and shares this group's CPU.
  Result<Cgroup> CreateLeaf(const std::string& name) const;
  // Removes a child and all below it, which must hold no process. An absent one is no error.
  Result<> RemoveChild(const std::string& name) const;
  // With v2, lets children have limits. From then on this group itself can hold no process.
  Result<> Delegate() const;

  Result<> LimitMemory(uint64_t bytes) const;  // With no swap.
  Result<> LimitPids(uint64_t count) const;
  Result<> LimitCpu(uint64_t millicpus) const;
  // v1 leaves TCP buffers out of the memory limit, and has a separate one for them.
  void LimitSocketBuffers(uint64_t bytes) const;

  Result<uint64_t> CpuMicroseconds() const;
  Result<uint64_t> PeakMemory() const;
  Result<uint64_t> PresentMemory() const;
  Result<uint64_t> CachedMemory() const;
  Result<uint64_t> OomKills() const;

  // With v1: files that move the thread that writes "0" into this group. With `own_only`, just
  // those of hierarchies in which it differs from its parent.
  Result<std::vector<Fd>> OpenTaskFiles(bool own_only) const;

 private:
  Result<Cgroup> CreateIn(const std::string& name, bool with_cpu) const;
  bool HoldsLimits(size_t hierarchy) const;
  Result<> Write(Controller controller, const std::string& file, std::string_view value) const;
  // The number after `key` in a file of pairs, or with no key the file's only number.
  Result<uint64_t> Read(Controller controller, const std::string& file,
                        std::string_view key = "") const;

  bool unified_ = false;
  std::vector<Dir> folders_;
  std::array<size_t, kControllers.size()> index_{};
};

// Removes a cgroup's folder and those below it. EBUSY means that one still holds a process.
Result<> RemoveCgroupFolder(const Dir& parent, const std::string& name);

// The processes in one cgroup's folder, not counting those below it.
Result<std::vector<pid_t>> ProcessesIn(const Dir& folder);

// The names of the cgroups directly below a folder.
Result<std::vector<std::string>> ChildCgroups(const Dir& folder);

}  // namespace bulkhead::jail
