#include "jail/cgroup.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace bulkhead::jail {
namespace {

constexpr uint64_t kCpuPeriodMicroseconds = 100'000;
constexpr size_t kMaxFileBytes = 16 * 1024 * 1024;

bool IsAbsent(const auto& result) { return !result && result.error().system_error == ENOENT; }

}  // namespace

Result<Cgroup> Cgroup::Open(const Paths& paths, bool unified) {
  Cgroup group;
  group.unified_ = unified;
  for (const Controller controller : kControllers) {
    const auto first = std::ranges::find(paths, paths[controller]) - paths.begin();
    if (first < controller) {
      group.index_[controller] = group.index_[first];
      continue;
    }
    group.index_[controller] = group.folders_.size();
    ASSIGN_OR_RETURN(group.folders_.emplace_back(), Dir::Open(paths[controller]));
  }
  return group;
}

bool Cgroup::HoldsLimits(size_t hierarchy) const {
  return hierarchy == index_[kMemory] || hierarchy == index_[kPids];
}

Result<Cgroup> Cgroup::CreateIn(const std::string& name, bool with_cpu) const {
  Cgroup child;
  child.unified_ = unified_;
  child.index_ = index_;
  for (size_t hierarchy = 0; hierarchy < folders_.size(); ++hierarchy) {
    const Dir& parent = folders_[hierarchy];
    const bool is_new = with_cpu || HoldsLimits(hierarchy);
    if (is_new && mkdirat(parent.get(), name.c_str(), 0755) != 0) {
      return FailErrno("cannot create the cgroup {}", name);
    }
    ASSIGN_OR_RETURN(child.folders_.emplace_back(), parent.OpenDir(is_new ? name : "."));
  }
  return child;
}

Result<Cgroup> Cgroup::CreateChild(const std::string& name) const { return CreateIn(name, true); }

Result<Cgroup> Cgroup::CreateLeaf(const std::string& name) const { return CreateIn(name, false); }

Result<> Cgroup::RemoveChild(const std::string& name) const {
  for (const Dir& parent : folders_) RETURN_IF_ERROR(RemoveCgroupFolder(parent, name));
  return {};
}

Result<> Cgroup::Delegate() const {
  return unified_ ? Write(kMemory, "cgroup.subtree_control", "+cpu +memory +pids") : Result<>();
}

Result<> Cgroup::LimitMemory(uint64_t bytes) const {
  const std::string limit = std::to_string(bytes);
  if (unified_) {
    RETURN_IF_ERROR(Write(kMemory, "memory.max", limit));
    Result<> no_swap = Write(kMemory, "memory.swap.max", "0");
    if (!IsAbsent(no_swap)) return no_swap;
    // The file is missing if the kernel cannot swap, or cannot count swap.
    const Result<std::string> swaps = ReadPath("/proc/swaps", kMaxFileBytes);
    if (!swaps || std::ranges::count(*swaps, '\n') <= 1) return {};
    return Fail(Code::kUnavailable,
                "this host has swap that cgroups do not count; boot with swapaccount=1");
  }
  RETURN_IF_ERROR(Write(kMemory, "memory.swappiness", "0"));
  // The limit with swap may never be below the one without, so the order depends on the way that
  // they move.
  const Result<> lowered = Write(kMemory, "memory.limit_in_bytes", limit);
  const Result<> with_swap = Write(kMemory, "memory.memsw.limit_in_bytes", limit);
  if (!IsAbsent(with_swap)) RETURN_IF_ERROR(with_swap);
  return lowered ? lowered : Write(kMemory, "memory.limit_in_bytes", limit);
}

Result<> Cgroup::LimitPids(uint64_t count) const {
  return Write(kPids, "pids.max", std::to_string(count));
}

Result<> Cgroup::LimitCpu(uint64_t millicpus) const {
  const uint64_t quota = millicpus * kCpuPeriodMicroseconds / 1000;
  if (unified_) return Write(kCpu, "cpu.max", fmt::format("{} {}", quota, kCpuPeriodMicroseconds));
  Result<> written = Write(kCpu, "cpu.cfs_quota_us", std::to_string(quota));
  if (!written && written.error().system_error == EINVAL) {
    return Fail(Code::kUnavailable, "the daemon's own cgroup has less than {} CPUs; lower --cpus",
                static_cast<double>(millicpus) / 1000);
  }
  return written;
}

void Cgroup::LimitSocketBuffers(uint64_t bytes) const {
  // Kernels may be built without it.
  if (!unified_)
    std::ignore = Write(kMemory, "memory.kmem.tcp.limit_in_bytes", std::to_string(bytes));
}

Result<uint64_t> Cgroup::CpuMicroseconds() const {
  if (unified_) return Read(kCpuAccounting, "cpu.stat", "usage_usec ");
  ASSIGN_OR_RETURN(const uint64_t nanoseconds, Read(kCpuAccounting, "cpuacct.usage"));
  return nanoseconds / 1000;
}

Result<uint64_t> Cgroup::PeakMemory() const {
  return Read(kMemory, unified_ ? "memory.peak" : "memory.max_usage_in_bytes");
}

Result<uint64_t> Cgroup::PresentMemory() const {
  return Read(kMemory, unified_ ? "memory.current" : "memory.usage_in_bytes");
}

Result<uint64_t> Cgroup::CachedMemory() const {
  ASSIGN_OR_RETURN(const uint64_t files,
                   Read(kMemory, "memory.stat", unified_ ? "\nfile " : "\ntotal_cache "));
  // The kernel counts shared memory as cache, and all of a gVisor guest's memory is that.
  ASSIGN_OR_RETURN(const uint64_t shared,
                   Read(kMemory, "memory.stat", unified_ ? "\nshmem " : "\ntotal_shmem "));
  return files - std::min(shared, files);
}

Result<uint64_t> Cgroup::OomKills() const {
  return Read(kMemory, unified_ ? "memory.events" : "memory.oom_control", "\noom_kill ");
}

Result<std::vector<Fd>> Cgroup::OpenTaskFiles(bool own_only) const {
  std::vector<Fd> files;
  for (size_t hierarchy = 0; !unified_ && hierarchy < folders_.size(); ++hierarchy) {
    if (own_only && !HoldsLimits(hierarchy)) continue;
    ASSIGN_OR_RETURN(files.emplace_back(), folders_[hierarchy].OpenBeneath("tasks", O_WRONLY));
  }
  return files;
}

Result<> Cgroup::Write(Controller controller, const std::string& file,
                       std::string_view value) const {
  ASSIGN_OR_RETURN(const Fd setting, folder(controller).OpenBeneath(file, O_WRONLY));
  if (Result<> written = WriteAll(setting, value); !written) {
    return Within(fmt::format("setting the cgroup's {} to {}", file, value), written.error());
  }
  return {};
}

Result<uint64_t> Cgroup::Read(Controller controller, const std::string& file,
                              std::string_view key) const {
  ASSIGN_OR_RETURN(const std::string text, folder(controller).ReadFile(file, kMaxFileBytes));
  const size_t start = text.find(key);
  uint64_t value = 0;
  if (start == std::string::npos ||
      std::from_chars(&text[start + key.size()], &text[text.size()], value).ec != std::errc()) {
    return Fail(Code::kInternal, "the cgroup's {} is not as expected", file);
  }
  return value;
}

Result<std::vector<std::string>> ChildCgroups(const Dir& folder) {
  ASSIGN_OR_RETURN(std::vector<std::string> names, folder.List());
  std::erase_if(names, [&](const std::string& name) {
    struct stat info{};
    return fstatat(folder.get(), name.c_str(), &info, 0) != 0 || !S_ISDIR(info.st_mode);
  });
  return names;
}

Result<> RemoveCgroupFolder(const Dir& parent, const std::string& name) {
  const auto remove = [&] {
    return unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
  };
  if (remove()) return {};
  const Result<Dir> folder = parent.OpenDir(name);
  const auto children = folder ? ChildCgroups(*folder) : Failure(folder.error());
  // If they cannot be listed, the second attempt says what is wrong.
  if (children) {
    for (const std::string& child : *children) RETURN_IF_ERROR(RemoveCgroupFolder(*folder, child));
  }
  return remove() ? Result<>() : FailErrno("cannot remove the cgroup {}", name);
}

Result<std::vector<pid_t>> ProcessesIn(const Dir& folder) {
  ASSIGN_OR_RETURN(const std::string text, folder.ReadFile("cgroup.procs", kMaxFileBytes));
  std::vector<pid_t> pids;
  char* end = nullptr;
  for (const char* next = text.c_str();; next = end) {
    const long pid = std::strtol(next, &end, 10);
    if (end == next) return pids;
    pids.push_back(static_cast<pid_t>(pid));
  }
}

}  // namespace bulkhead::jail
