#include "check/census.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/dir.h"
#include "base/escape.h"
#include "base/text.h"
#include "model/units.h"

namespace bulkhead::check {
namespace {

// Nothing, if it is no folder or has just gone.
std::vector<std::string> NamesIn(const std::string& path) {
  const Result<Dir> folder = Dir::Open(path);
  return folder ? folder->List().value_or(std::vector<std::string>()) : std::vector<std::string>();
}

}  // namespace

Census::Census(std::string state_folder) : state_folder_(std::move(state_folder)) {
  CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
}

Census::~Census() { prctl(PR_SET_CHILD_SUBREAPER, 0); }

void Census::NoteInstances() {
  for (const std::string& name : NamesIn(state_folder_ + "/sandboxes")) {
    cgroup_names_.insert("bulkhead-" + name);
  }
}

bool Census::ReapOrphans(pid_t daemon) {
  while (true) {
    siginfo_t ended{};
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return false;
    if (ended.si_pid == 0 || ended.si_pid == daemon) return true;
    waitpid(ended.si_pid, nullptr, 0);
  }
}

void Census::FindCgroups(const std::string& folder, std::vector<std::string>& found) const {
  for (const std::string& name : NamesIn(folder)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (struct stat entry; lstat(path.c_str(), &entry) != 0 || !S_ISDIR(entry.st_mode)) continue;
    if (cgroup_names_.contains(name)) {
      found.push_back(path);
    } else {
      FindCgroups(path, found);
    }
  }
}

Result<Census::Things> Census::Take(pid_t daemon) {
  NoteInstances();
  Things things;
  if (ReapOrphans(daemon)) things["process"] = {"one or more"};
  FindCgroups("/sys/fs/cgroup", things["cgroup"]);
  // The kernel shows these paths from the root of some mount, and escapes odd characters.
  const std::vector<std::string_view> parts = Split(state_folder_, '/');
  const std::string tail = fmt::format("{}/{}/", parts.at(parts.size() - 2), parts.back());
  ASSIGN_OR_RETURN(const std::string mounts, ReadPath("/proc/self/mountinfo", 64 * kMiB));
  for (const std::string_view line : Split(mounts, '\n')) {
    if (line.contains(tail)) things["mount"].push_back(EscapeLine(line));
  }
  for (const std::string& device : NamesIn("/sys/block")) {
    const std::string path = fmt::format("/sys/block/{}/loop/backing_file", device);
    if (ReadPath(path, kMiB).value_or("").contains(tail)) things["loop device"].push_back(device);
  }
  things["staging file"] = NamesIn(state_folder_ + "/staging");
  for (const std::string& instance : NamesIn(state_folder_ + "/sandboxes")) {
    for (const std::string& name :
         NamesIn(fmt::format("{}/sandboxes/{}", state_folder_, instance))) {
      things["sandbox file"].push_back(fmt::format("{}/{}", instance, name));
    }
  }
  std::erase_if(things, [](const auto& kind) { return kind.second.empty(); });
  return things;
}

}  // namespace bulkhead::check
