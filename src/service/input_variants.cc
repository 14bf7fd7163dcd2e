#include "service/input_variants.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/one_id.h"
#include "base/text.h"
#include "gate/input/snapshot.h"
#include "wire/jail_protocol.h"

namespace bulkhead {
namespace {

Result<> GiveAway(const Fd& entry) { return SetOwner(entry, wire::kInputOwner, wire::kInputOwner); }

Result<> AddFile(const Dir& top, const std::string& path, std::string_view content) {
  std::vector<std::string_view> names = Split(path, '/');
  const std::string name(names.back());
  names.pop_back();
  ASSIGN_OR_RETURN(Dir folder, top.OpenDir("scratch"));
  for (const std::string_view parent : names) {
    ASSIGN_OR_RETURN(folder, folder.MakeDirs(parent, 0755));
    RETURN_IF_ERROR(GiveAway(folder.fd()));
  }
  if (unlinkat(folder.get(), name.c_str(), 0) != 0 && errno != ENOENT) {
    return FailErrno("cannot replace it");
  }
  ASSIGN_OR_RETURN(const Fd file, folder.OpenBeneath(name, O_WRONLY | O_CREAT | O_EXCL, 0644));
  RETURN_IF_ERROR(GiveAway(file));
  return WriteAll(file, content);
}

}  // namespace

Result<Dir> MakeScratch(const OwnedFolder& empty) {
  ASSIGN_OR_RETURN(const Dir top, empty.Open());
  ASSIGN_OR_RETURN(Dir scratch, top.MakeDirs("scratch", 0755));
  RETURN_IF_ERROR(GiveAway(top.fd()));
  RETURN_IF_ERROR(GiveAway(scratch.fd()));
  return scratch;
}

Result<Dir> OpenInputFiles(const Dir& state, const std::string& input) {
  return input.empty() ? Dir() : state.OpenDir(input + "/scratch");
}

Result<> LinkInput(const Dir& state, const std::string& input, std::span<const std::string> globs,
                   const OwnedFolder& empty, const std::atomic<bool>& cancelled) {
  ASSIGN_OR_RETURN(const Dir to, MakeScratch(empty));
  if (input.empty()) return {};
  ASSIGN_OR_RETURN(const Dir from, OpenInputFiles(state, input));
  return LinkSelection(from, globs, to, cancelled);
}

Result<> AddFiles(const OwnedFolder& input, const std::map<std::string, std::string>& files) {
  ASSIGN_OR_RETURN(const Dir top, input.Open());
  for (const auto& [path, content] : files) {
    const Result<> added = AddFile(top, path, content);
    if (!added) return Within("cannot add the file " + Quoted(path), added.error());
  }
  return {};
}

}  // namespace bulkhead
